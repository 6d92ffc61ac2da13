# Each C example is a program on the shared library, and a test that it succeeds.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE openarmature)
  if(NOT name STREQUAL "batch") # which writes files, so tests/cli runs it in a folder of its own
    add_test(NAME examples/${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  endif()
endforeach()

set_tests_properties(examples/custom_observer PROPERTIES PASS_REGULAR_EXPRESSION
                     "^  fetch for acme.*no answer\n  fetch for acme.*ok\nreader for acme.*ok\n$")
set_tests_properties(examples/custom_layer PROPERTIES PASS_REGULAR_EXPRESSION
                     "^The spare answers. .10 tokens in, 0.012.\n$")
set_tests_properties(examples/custom_provider PROPERTIES PASS_REGULAR_EXPRESSION
                     "^HELLO, after 2 requests, for 0.005\n$")
set_tests_properties(examples/threaded_agent PROPERTIES FAIL_REGULAR_EXPRESSION
                     "of acme.*of acme;of globex.*of globex;of initech.*of initech")

set_tests_properties(examples/hello PROPERTIES PASS_REGULAR_EXPRESSION
                     "^{\"log\":.\"drafted\",\"reviewed\",\"drafted\",\"reviewed\".}\n$")
set_tests_properties(examples/host PROPERTIES PASS_REGULAR_EXPRESSION
                     "^Welcome back, Ada. You are on the team plan.\n$")
set_tests_properties(examples/poll_loop PROPERTIES PASS_REGULAR_EXPRESSION
                     "^Refunding 39.50.\nYour refund is on its way.\n$")
set_tests_properties(examples/agent PROPERTIES PASS_REGULAR_EXPRESSION
                     "^Approving.\nRefunding 39.50.\nYour refund is on its way.\n$")
