# fuzz_seeds corpus && fragment_fuzzer -max_total_time=600 corpus/fragment

# NAME_fuzzer, from NAME_fuzzer.cpp and any further libraries.
function(headcount_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE headcount_engine ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

headcount_fuzzer(batch headcount_proto)
target_sources(batch_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/server/ingest/batch_decoder.cpp)
headcount_fuzzer(csv headcount_input)
headcount_fuzzer(datasketches)
headcount_fuzzer(fragment)
headcount_fuzzer(segment)

add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE headcount_engine headcount_proto)
target_link_options(fuzz_seeds PRIVATE -fsanitize=fuzzer-no-link)
