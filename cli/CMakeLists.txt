# The `oa` command. It sees the public headers only.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(oa ${sources})
target_include_directories(oa PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(oa PRIVATE openarmature_static Threads::Threads m)
target_link_libraries(oa PRIVATE PkgConfig::OA_DEPS)
pkg_check_modules(OA_LIBEDIT REQUIRED IMPORTED_TARGET libedit)
target_link_libraries(oa PRIVATE PkgConfig::OA_LIBEDIT)
pkg_check_modules(OA_HTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
target_link_libraries(oa PRIVATE PkgConfig::OA_HTTPD)
set_target_properties(oa PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The page of `oa trace --html`, as a list of bytes for trace_page.c to include.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS terminal/trace_page.html)
file(READ terminal/trace_page.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1,\n" page "${page}")
file(CONFIGURE OUTPUT trace_page.bytes CONTENT "${page}")
target_include_directories(oa PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
