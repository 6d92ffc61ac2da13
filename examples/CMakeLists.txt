# Each C example is a program on the shared library, and a test that it succeeds.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE openarmature)
  add_test(NAME examples/${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()

set_tests_properties(examples/custom_observer PROPERTIES PASS_REGULAR_EXPRESSION
                     "^  fetch for acme.*no answer\n  fetch for acme.*ok\nreader for acme.*ok\n$")
set_tests_properties(examples/custom_provider PROPERTIES PASS_REGULAR_EXPRESSION
                     "^HELLO, after 2 requests, for 0.005\n$")
set_tests_properties(examples/threaded_agent PROPERTIES FAIL_REGULAR_EXPRESSION
                     "of acme.*of acme;of globex.*of globex;of initech.*of initech")

set_tests_properties(examples/hello PROPERTIES PASS_REGULAR_EXPRESSION
                     "^{\"log\":.\"drafted\",\"reviewed\",\"drafted\",\"reviewed\".}\n$")
