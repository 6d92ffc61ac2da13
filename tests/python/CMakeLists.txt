# The Python package, on this build's library. A plain Python cannot load a sanitized one.
if(NOT OA_SANITIZE)
  oa_add_python_tests()
endif()
