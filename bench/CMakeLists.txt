add_executable(headcount-bench
  bare.cpp cluster.cpp engine.cpp ingest.cpp main.cpp operations.cpp peers.cpp process.cpp queries.cpp
  reach.cpp removals.cpp shapes.cpp streams.cpp sweep.cpp web.cpp web_events.cpp
  $<IF:$<BOOL:${HEADCOUNT_WITH_CUDA}>,kernels.cu,no_kernels.cpp>)
target_link_libraries(headcount-bench PRIVATE headcount_load CLI11::CLI11 absl::str_format)
foreach(script duckdb_peer.py sweep_peer.py web_peers.py)
  configure_file(${script} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${script} COPYONLY)
endforeach()
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(headcount-bench headcountd)
