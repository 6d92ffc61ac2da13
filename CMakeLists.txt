cmake_minimum_required(VERSION 3.21)
project(openarmature VERSION 1.0.0 LANGUAGES C
        DESCRIPTION "A graph engine for LLM pipelines and tool-calling agents")

option(OA_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(OA_WITH_POSTGRES "Build the PostgreSQL store (needs libpq)" ON)
option(OA_WITH_NATS "Build `oa worker` and `oa batch --queue` (needs libnats)" ON)
option(OA_WERROR "Treat warnings as errors" OFF)
set(OA_SANITIZE "" CACHE STRING "A -fsanitize= list, such as address,undefined")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/library.cmake)

set(parts cli)
if(OA_BUILD_TESTS)
  enable_testing()
  list(APPEND parts examples bench tests)
endif()
foreach(part IN LISTS parts)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
