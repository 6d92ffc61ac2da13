add_executable(bench_workloads workloads.c engine.c tracing.c models.c durable.c)
target_link_libraries(bench_workloads PRIVATE openarmature_static PkgConfig::OA_DEPS)
add_executable(bench_server server.c ${PROJECT_SOURCE_DIR}/tests/support/mock_server.c)
target_include_directories(bench_server PRIVATE ${PROJECT_SOURCE_DIR}/tests)
pkg_check_modules(BENCH_DEPS REQUIRED IMPORTED_TARGET libevent)
target_link_libraries(bench_server PRIVATE openarmature_static PkgConfig::BENCH_DEPS Threads::Threads)
add_executable(bench_process process.c)

add_custom_target(bench DEPENDS bench_workloads bench_server bench_process oa)
