# Each NAME_fuzz.c is a libFuzzer program where the library is built for that (`make fuzz`).
# Anywhere else it is a test that replays seeds/NAME/.
add_custom_target(fuzzers)
set(replaced_stream src/net/transfer.c)
set(replaced_mcp "src/net/transfer.c|src/tool/process.c")
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM target)
  string(REGEX REPLACE "_fuzz$" "" name ${target})
  add_executable(${target} ${source} fuzz.c)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src
                                               ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE PkgConfig::OA_DEPS Threads::Threads m)
  if(DEFINED replaced_${name})
    # The target plays the peer, in place of the files that would reach a real one.
    target_sources(${target} PRIVATE http_peer.c
                   $<FILTER:$<TARGET_OBJECTS:openarmature_objects>,EXCLUDE,${replaced_${name}}>)
    target_link_options(${target} PRIVATE $<$<TARGET_EXISTS:openarmature_whole>:-flto=auto>)
  else()
    target_link_libraries(${target} PRIVATE openarmature_static)
  endif()
  add_dependencies(fuzzers ${target})
  if(OA_SANITIZE MATCHES "fuzzer-no-link")
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${target} PRIVATE replay.c)
    add_test(NAME fuzz/${name} COMMAND ${target} "seeds/${name}/*"
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(fuzz/${name} PROPERTIES TIMEOUT ${OA_TEST_TIMEOUT_S})
  endif()
endforeach()
target_link_options(mcp_fuzz PRIVATE LINKER:--wrap=oa_cancel_sleep)
