# The examples in the manual, and the JSON Schema of pipeline files.
add_executable(validate_yaml validate_yaml.c)
target_link_libraries(validate_yaml PRIVATE test_support)

# A program that uses a sanitized library needs the same sanitizers.
set(OA_TEST_ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
if(OA_SANITIZE)
  list(APPEND OA_TEST_ENVIRONMENT "CFLAGS=-fsanitize=${OA_SANITIZE}")
endif()
oa_add_python_tests()
