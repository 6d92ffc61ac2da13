# The `oa` command. It sees the public headers only.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(oa ${sources})
target_include_directories(oa PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(oa PRIVATE openarmature_static Threads::Threads m)
set_target_properties(oa PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
