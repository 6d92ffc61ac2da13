# libopenarmature, compiled once and linked as a shared and a static library.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(OA_MODULES libcurl libevent_core yajl yaml-0.1 sqlite3 libpcre2-8 libcrypto
               libutf8proc libzstd zlib libzip expat)
if(OA_WITH_POSTGRES)
  list(APPEND OA_MODULES libpq>=14)
endif()
if(OA_WITH_NATS)
  list(APPEND OA_MODULES libnats)
endif()
pkg_check_modules(OA_DEPS REQUIRED IMPORTED_TARGET GLOBAL ${OA_MODULES})
# libcsv has no pkg-config file.
find_library(OA_CSV_LIBRARY csv REQUIRED)
target_link_libraries(PkgConfig::OA_DEPS INTERFACE ${OA_CSV_LIBRARY})
# libxml2 is loaded on first use, so only its headers are needed here.
pkg_check_modules(OA_XML REQUIRED libxml-2.0)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cluster/absent\\.c$")
if(NOT OA_WITH_NATS)
  list(FILTER sources EXCLUDE REGEX "/src/cluster/[^/]*$")
  list(APPEND sources ${PROJECT_SOURCE_DIR}/src/cluster/absent.c)
endif()
add_library(openarmature_objects OBJECT ${sources})
target_include_directories(openarmature_objects PRIVATE include src)
target_include_directories(openarmature_objects SYSTEM PRIVATE ${OA_XML_INCLUDE_DIRS})

# The files that `oa init` writes, as the rows of a table for src/pipeline/starters.c to include.
file(GLOB starters CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/starters
     ${PROJECT_SOURCE_DIR}/starters/*/[a-z]*)
set(rows "")
foreach(starter ${starters})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS starters/${starter})
  file(READ ${PROJECT_SOURCE_DIR}/starters/${starter} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(REPLACE "/" "\", \"" names ${starter})
  string(APPEND rows "{\"${names}\", (const unsigned char[]){${bytes}0}},\n")
endforeach()
file(CONFIGURE OUTPUT generated/starters.rows CONTENT "${rows}")
set_source_files_properties(src/pipeline/starters.c PROPERTIES INCLUDE_DIRECTORIES
                                                               ${PROJECT_BINARY_DIR}/generated)

target_compile_definitions(openarmature_objects PRIVATE OA_WITH_POSTGRES=$<BOOL:${OA_WITH_POSTGRES}>)
target_link_libraries(openarmature_objects PRIVATE PkgConfig::OA_DEPS)
if(OA_COVERAGE)
  target_compile_options(openarmature_objects PRIVATE --coverage -fprofile-update=atomic)
  add_link_options(--coverage)
endif()

set(objects $<TARGET_OBJECTS:openarmature_objects>)
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT OA_SANITIZE)
  # Optimise across files once, into plain machine code. An archive of bytecode would work only
  # with this very compiler, and each program that linked it would do the work again.
  set(whole ${PROJECT_BINARY_DIR}/openarmature.o)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_RELEASE}")
  target_compile_options(openarmature_objects PRIVATE -flto)
  # GCC zeroes a struct of over 80 bytes with `rep stos`, whose start-up was a fifth of a step.
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-mstringop-strategy=libcall OA_HAS_STRINGOP_STRATEGY)
  if(OA_HAS_STRINGOP_STRATEGY)
    target_compile_options(openarmature_objects PRIVATE -mstringop-strategy=libcall)
  endif()
  # These stay members of their own in the archive, so that tests/fuzz can stand in for them.
  set(apart src/net/transfer.c src/base/process.c src/base/process_run.c)
  set_source_files_properties(${apart} PROPERTIES COMPILE_OPTIONS -fno-lto)
  list(JOIN apart "|" apart)
  add_custom_command(OUTPUT ${whole}
                     COMMAND ${CMAKE_C_COMPILER} ${flags} -fPIC -flto=auto -r
                             -flinker-output=nolto-rel -o ${whole} $<FILTER:${objects},EXCLUDE,${apart}>
                     # Names with a dot were static, and could clash with those of another -flto build.
                     COMMAND ${CMAKE_OBJCOPY} --wildcard --localize-symbol=*.* ${whole}
                     DEPENDS openarmature_objects ${objects}
                     COMMENT "Optimising across the library" COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(openarmature_whole DEPENDS ${whole})
  set(objects ${whole} $<FILTER:${objects},INCLUDE,${apart}>)
endif()

add_library(openarmature SHARED ${objects})
add_library(openarmature_static STATIC ${objects})
# An idle thread of the cache may still be in the library when a host unloads it.
target_link_options(openarmature PRIVATE LINKER:-z,nodelete)
set_target_properties(openarmature PROPERTIES VERSION ${PROJECT_VERSION}
                                              SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(openarmature_static PROPERTIES OUTPUT_NAME openarmature)
foreach(library openarmature openarmature_static)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
  if(TARGET openarmature_whole)
    add_dependencies(${library} openarmature_whole)
  endif()
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE PkgConfig::OA_DEPS Threads::Threads m)
  add_library(openarmature::${library} ALIAS ${library})
endforeach()
