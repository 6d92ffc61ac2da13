# The package's extension module, in python/oa_native/ of the build folder, beside links to the
# package's sources. The tests import it from there, and setup.py takes it from there for a wheel.
find_package(Python3 3.11 COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import cffi" RESULT_VARIABLE lacks_cffi
                ERROR_QUIET)
if(lacks_cffi OR NOT Python3_FOUND)
  message(STATUS "The Python package needs Python 3.11 with its headers and cffi: not building it")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/oa_native)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS oa_native/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/native.c)
add_custom_command(OUTPUT ${generated} DEPENDS native/generate.py native/declarations.cdef
                   COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/native/generate.py
                           ${generated} >/dev/null
                   COMMAND ${CMAKE_COMMAND} -E touch ${generated})
# cffi's code is not written for our warnings, but a declaration that differs must still fail.
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS
  "-Wno-pedantic;-Wno-conversion;-Wno-shadow;-Wno-missing-prototypes;-Wno-unused-parameter")
add_library(python_package MODULE ${generated} native/bridge.c)
target_include_directories(python_package PRIVATE native)
set_target_properties(python_package PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                                                LIBRARY_OUTPUT_DIRECTORY ${package})
if(OA_BUILD_WHEEL)
  # The module holds the library, and shows none of it to a host that has another copy.
  target_link_libraries(python_package PRIVATE openarmature_static Python3::Module)
  target_link_options(python_package PRIVATE LINKER:--exclude-libs,ALL)
else()
  target_link_libraries(python_package PRIVATE openarmature Python3::Module)
endif()
