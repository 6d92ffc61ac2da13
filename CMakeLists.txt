cmake_minimum_required(VERSION 3.21)

file(STRINGS include/openarmature/common.h definition REGEX "^#define OA_VERSION ")
string(REGEX MATCH "[0-9.]+" oa_version "${definition}")
project(openarmature VERSION ${oa_version} LANGUAGES C
        DESCRIPTION "A graph engine for LLM pipelines and tool-calling agents")

# Inside another project, the default is the libraries alone.
option(OA_BUILD_COMMAND "Build the `oa` command" ${PROJECT_IS_TOP_LEVEL})
option(OA_BUILD_TESTS "Build the tests, examples, benchmarks and `oa`" ${PROJECT_IS_TOP_LEVEL})
option(OA_INSTALL "Add the rules that install and package" ${PROJECT_IS_TOP_LEVEL})
option(OA_WITH_POSTGRES "Build the PostgreSQL store (needs libpq)" ON)
option(OA_WITH_NATS "Build clusters: `oa worker` and `oa batch --queue` (needs libnats)" ON)
option(OA_BUILD_WHEEL "Build the Python module with the library inside, for python/setup.py" OFF)
option(OA_WERROR "Treat warnings as errors" OFF)
option(OA_COVERAGE "Count the lines of the library that run, for gcov" OFF)
set(OA_SANITIZE "" CACHE STRING "A -fsanitize= list, such as address,undefined")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/library.cmake)

# The tests start Python thousands of times. The system's starts several times as fast as one behind
# a version manager's script, and has the modules that scripts/packages.txt lists.
if(OA_BUILD_TESTS)
  find_program(Python3_EXECUTABLE python3 HINTS /usr/bin REQUIRED)
endif()

if(OA_BUILD_COMMAND OR OA_BUILD_TESTS)
  add_subdirectory(cli)
endif()
# A library built with a sanitizer cannot be loaded into a plain Python.
if(OA_BUILD_WHEEL OR (OA_BUILD_TESTS AND NOT OA_SANITIZE))
  add_subdirectory(python)
endif()
if(OA_INSTALL)
  add_subdirectory(packaging)
endif()
if(OA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
