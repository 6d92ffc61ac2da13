pkg_check_modules(TEST_DEPS REQUIRED IMPORTED_TARGET cmocka libevent libevent_openssl libssl)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Every cmocka test receives a state that few of them need.
add_compile_options(-Wno-unused-parameter)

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

# oa_add_c_test(NAME SOURCE...): a cmocka program, linked with the static library and tests/support.
function(oa_add_c_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${OA_TEST_TIMEOUT_S})
endfunction()

# Makes a test of each *_test.c in the calling folder, named after the file.
function(oa_add_c_tests)
  file(GLOB sources CONFIGURE_DEPENDS *_test.c)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    oa_add_c_test(${name} ${source})
  endforeach()
endfunction()

# Makes a test of each unittest file test_*.py in the calling folder, named FOLDER/test_*.
# OA_BUILD tells it where the programs are.
function(oa_add_python_tests)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME ${folder}/${name} COMMAND Python3::Interpreter -B -m unittest ${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${folder}/${name} PROPERTIES TIMEOUT ${OA_TEST_TIMEOUT_S}
                                                      ENVIRONMENT OA_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
