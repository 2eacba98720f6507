# Compiled once for each back end.
set(on_device
  backend.cpp
  primitives/dictionary.cpp primitives/labels.cpp primitives/sorting.cpp
  query/count.cpp query/distribution.cpp query/estimates.cpp query/extract.cpp query/fold.cpp
  query/grouped_cells.cpp query/groups.cpp query/key_ranges.cpp query/overlap.cpp query/pass.cpp
  query/patterns.cpp
  query/ranking.cpp query/scan.cpp query/slices.cpp query/sorted_cells.cpp query/unions.cpp
  table/arena.cpp table/auditor.cpp table/cell_index.cpp table/commit.cpp table/erase.cpp
  table/fragments.cpp table/from_one_cell.cpp table/from_rows.cpp table/hot_table.cpp
  table/segments.cpp table/select.cpp table/sorted_rows.cpp table/table.cpp table/tiles.cpp)

headcount_library(engine
  batch.cpp bytes.cpp calendar.cpp datasketches.cpp engine.cpp fragment.cpp memory.cpp pattern.cpp
  query.cpp schema.cpp selection.cpp table.cpp timeline.cpp windows.cpp
  cpu/device.cpp cpu/thread_pool.cpp
  segment/block_codec.cpp segment/cache.cpp segment/compaction.cpp segment/history.cpp
  segment/segment.cpp segment/writer.cpp
  ${on_device})
target_link_libraries(headcount_engine
  PUBLIC headcount_common absl::function_ref absl::inlined_vector Threads::Threads
  PRIVATE absl::flat_hash_map absl::flat_hash_set re2::re2)
set_source_files_properties(${on_device} PROPERTIES
  COMPILE_DEFINITIONS [[HEADCOUNT_DEVICE_HEADER="engine/cpu/device.h"]])
if(NOT HEADCOUNT_SANITIZE)
  target_compile_options(headcount_engine PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O3>)
endif()

if(HEADCOUNT_WITH_CUDA)
  # One translation unit, because nvcc spends most of its time on the headers.
  list(TRANSFORM on_device REPLACE "(.+)" "#include \"engine/\\1\"\n" OUTPUT_VARIABLE includes)
  string(JOIN "" includes ${includes})
  file(CONFIGURE OUTPUT on_device.cu
       CONTENT "#define HEADCOUNT_DEVICE_HEADER \"engine/cuda/device.cuh\"\n${includes}")
  target_sources(headcount_engine PRIVATE
    cuda/algorithms.cu cuda/device.cu ${CMAKE_CURRENT_BINARY_DIR}/on_device.cu)
  set_source_files_properties(engine.cpp PROPERTIES COMPILE_DEFINITIONS HEADCOUNT_WITH_CUDA)
  # The static runtime opens the driver only when asked to, so the program starts without one.
  target_link_libraries(headcount_engine PRIVATE CUDA::cudart_static)
endif()
