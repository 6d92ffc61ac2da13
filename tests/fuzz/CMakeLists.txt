# Each NAME_fuzz.c is a libFuzzer program where the library is built for that (`make fuzz`).
# Anywhere else it is a test that replays seeds/NAME/.
add_custom_target(fuzzers)
add_library(fuzz_support OBJECT fuzz.c files.c)
target_include_directories(fuzz_support PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC openarmature_static PkgConfig::OA_DEPS Threads::Threads m)
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM target)
  string(REGEX REPLACE "_fuzz$" "" name ${target})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE fuzz_support)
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

# These play the peer. They define the functions that would reach a real one, so the linker leaves
# those files in the archive.
target_sources(stream_fuzz PRIVATE http_peer.c)
target_sources(mcp_fuzz PRIVATE http_peer.c)
target_link_options(mcp_fuzz PRIVATE LINKER:--wrap=oa_cancel_sleep)
target_sources(vendor_batch_fuzz PRIVATE http_peer.c)
target_sources(credentials_fuzz PRIVATE http_peer.c)

# This takes a few of the server's files, and plays the others.
set(cli ${PROJECT_SOURCE_DIR}/cli)
target_sources(server_fuzz PRIVATE ${cli}/server/body.c ${cli}/server/sharing.c
                                   ${cli}/server/streams/position.c ${cli}/server/tokens.c)
target_include_directories(server_fuzz PRIVATE ${cli})
