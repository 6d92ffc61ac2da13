# Behaviour, through the public API wherever a part has one.
oa_add_c_tests()

# These never start a second thread, and are slow under ThreadSanitizer.
if(OA_SANITIZE STREQUAL "thread")
  set_tests_properties(schema_test template_test PROPERTIES DISABLED ON)
endif()
