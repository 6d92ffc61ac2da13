# `make conformance` runs this, since the suite's files are not part of the project.
add_executable(schema_suite schema_suite.c)
target_include_directories(schema_suite PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(schema_suite PRIVATE openarmature_static)
