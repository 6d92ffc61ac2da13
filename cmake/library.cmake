# libopenarmature, compiled once and linked as a shared and a static library.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(OA_MODULES libcurl libevent_core libevent_pthreads json-c yaml-0.1 sqlite3 libpcre2-8 libcrypto
               zlib)
if(OA_WITH_POSTGRES)
  list(APPEND OA_MODULES libpq)
endif()
pkg_check_modules(OA_DEPS REQUIRED IMPORTED_TARGET GLOBAL ${OA_MODULES})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
add_library(openarmature_objects OBJECT ${sources})
target_include_directories(openarmature_objects PRIVATE include src)
target_compile_definitions(openarmature_objects PRIVATE OA_WITH_POSTGRES=$<BOOL:${OA_WITH_POSTGRES}>)
target_link_libraries(openarmature_objects PRIVATE PkgConfig::OA_DEPS)

add_library(openarmature SHARED $<TARGET_OBJECTS:openarmature_objects>)
add_library(openarmature_static STATIC $<TARGET_OBJECTS:openarmature_objects>)
set_target_properties(openarmature PROPERTIES VERSION ${PROJECT_VERSION}
                                              SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(openarmature_static PROPERTIES OUTPUT_NAME openarmature)
foreach(library openarmature openarmature_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE PkgConfig::OA_DEPS Threads::Threads m)
  add_library(openarmature::${library} ALIAS ${library})
endforeach()
