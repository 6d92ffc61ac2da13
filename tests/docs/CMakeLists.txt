# The examples in the manual, and the JSON Schema of pipeline files.
add_executable(validate_yaml validate_yaml.c)
target_link_libraries(validate_yaml PRIVATE test_support)
oa_add_python_tests()

# A program that uses a sanitized library needs the same sanitizers.
set_property(TEST docs/test_examples APPEND PROPERTY ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
if(OA_SANITIZE)
  set_property(TEST docs/test_examples APPEND PROPERTY ENVIRONMENT "CFLAGS=-fsanitize=${OA_SANITIZE}")
endif()
