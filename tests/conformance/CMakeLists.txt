# The conformance runner. It sees the public headers and the mock server, and nothing else.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(conformance ${sources} ../support/mock_server.c)
target_include_directories(conformance PRIVATE . ..)
target_compile_definitions(conformance PRIVATE CONFORMANCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
pkg_check_modules(CONFORMANCE_DEPS REQUIRED IMPORTED_TARGET libevent libevent_pthreads libpcre2-8)
target_link_libraries(conformance PRIVATE openarmature_static PkgConfig::CONFORMANCE_DEPS
                                          Threads::Threads m)

foreach(store memory sqlite)
  add_test(NAME fixtures_${store} COMMAND conformance --store ${store}
                                          ${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
endforeach()
