# Rules about the source itself: its layers and its public headers. They run none of its code, so a
# sanitizer would have nothing to watch.
if(NOT OA_SANITIZE)
  oa_add_python_tests()
endif()
