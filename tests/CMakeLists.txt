pkg_check_modules(TEST_DEPS REQUIRED IMPORTED_TARGET cmocka libevent libevent_openssl libssl)

# The tools and servers that tests start get the same Python as the tests.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
file(CREATE_LINK ${Python3_EXECUTABLE} ${CMAKE_CURRENT_BINARY_DIR}/bin/python3 SYMBOLIC)
set(environment_changes PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/bin)

# They also make and sync many small files, which is cheaper in memory. In a container, /dev/shm is
# often too small or runs no programs, and then they use the usual temporary folder.
execute_process(COMMAND findmnt --first-only --noheadings --bytes --output SIZE --options nonoexec
                        /dev/shm
                OUTPUT_VARIABLE shm_bytes OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(shm_bytes GREATER 4000000000)
  list(APPEND environment_changes TMPDIR=set:/dev/shm)
endif()

# Every cmocka test receives a state that few of them need.
add_compile_options(-Wno-unused-parameter)

# A change to the library relinks some sixty programs here. What is installed keeps the system's linker.
find_program(OA_MOLD mold)
if(OA_MOLD)
  include(CheckLinkerFlag)
  check_linker_flag(C -fuse-ld=mold OA_HAS_MOLD)
  add_link_options($<$<BOOL:${OA_HAS_MOLD}>:-fuse-ld=mold>)
endif()

# Generous, because a test must also pass under a sanitizer on a busy machine.
set(OA_TEST_TIMEOUT_S 600)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                                               ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_support PUBLIC OA_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               OA_BUILD_DIR="${PROJECT_BINARY_DIR}"
                                               OA_WITH_POSTGRES=$<BOOL:${OA_WITH_POSTGRES}>)
target_link_libraries(test_support PUBLIC openarmature_static PkgConfig::TEST_DEPS
                                          PkgConfig::OA_DEPS Threads::Threads m)

file(STRINGS slow.txt slow_tests REGEX "^[a-z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS slow.txt)
foreach(line IN LISTS slow_tests)
  separate_arguments(words UNIX_COMMAND "${line}")
  list(POP_FRONT words name)
  list(POP_FRONT words seconds_of_${name} parts_of_${name})
endforeach()

# oa_add_test(NAME SECONDS COMMAND...): runs in the calling folder, and OA_BUILD tells it where the
# programs are. ctest starts the tests with the most SECONDS first.
function(oa_add_test name seconds)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${OA_TEST_TIMEOUT_S} COST "${seconds}"
                       ENVIRONMENT "OA_BUILD=${PROJECT_BINARY_DIR};${OA_TEST_ENVIRONMENT}"
                       ENVIRONMENT_MODIFICATION "${environment_changes}")
endfunction()

# oa_add_c_test(NAME SOURCE...): a cmocka program, linked with the static library and tests/support.
function(oa_add_c_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  oa_add_test(${name} "${seconds_of_${name}}" ${name})
  set_tests_properties(${name} PROPERTIES WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Makes a test of each *_test.c in the calling folder, named after the file.
function(oa_add_c_tests)
  file(GLOB sources CONFIGURE_DEPENDS *_test.c)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    oa_add_c_test(${name} ${source})
  endforeach()
endfunction()

# Makes a test of each unittest file test_*.py in the calling folder, named FOLDER/test_*. A file
# that slow.txt cuts into parts becomes FOLDER/test_*/1, FOLDER/test_*/2 and so on.
function(oa_add_python_tests)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM module)
    set(name ${folder}/${module})
    if(NOT parts_of_${name})
      oa_add_test(${name} "${seconds_of_${name}}" Python3::Interpreter -B -m unittest ${module})
      continue()
    endif()
    math(EXPR seconds "${seconds_of_${name}} / ${parts_of_${name}}")
    foreach(part RANGE 1 ${parts_of_${name}})
      oa_add_test(${name}/${part} ${seconds} Python3::Interpreter -B
                  ${PROJECT_SOURCE_DIR}/tests/support/run_part.py ${module} ${part} ${parts_of_${name}})
    endforeach()
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
