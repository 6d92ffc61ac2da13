# The conformance runner. It sees the public headers and the mock server, and nothing of src/.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(conformance ${sources} ../support/mock_server.c)
target_include_directories(conformance PRIVATE . ..)
target_compile_definitions(conformance PRIVATE CONFORMANCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(conformance PRIVATE openarmature_static PkgConfig::TEST_DEPS
                                          PkgConfig::OA_DEPS Threads::Threads m)

set(fixtures ${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
add_test(NAME fixtures_in_memory COMMAND conformance --self-test 3 ${fixtures})
add_test(NAME fixtures_on_sqlite COMMAND conformance --store sqlite ${fixtures})
oa_add_python_tests()

foreach(key content message)
  add_test(NAME fixture_with_${key}_twice_is_refused
           COMMAND conformance ${CMAKE_CURRENT_SOURCE_DIR}/invalid repeat/${key})
  set_tests_properties(fixture_with_${key}_twice_is_refused
                       PROPERTIES PASS_REGULAR_EXPRESSION "fixture_schema_invalid: has both ${key}")
endforeach()
