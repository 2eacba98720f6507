headcount_library(input
  batch_builder.cpp chunks.cpp csv_splitter.cpp decompression.cpp file.cpp fingerprint.cpp
  folder.cpp header.cpp input.cpp json_fields.cpp layout.cpp line_reader.cpp mapping.cpp modules.cpp
  parts.cpp reader.cpp row_parser.cpp row_source.cpp table_parser.cpp time_format.cpp
  time_parser.cpp)
target_link_libraries(headcount_input
  PUBLIC headcount_common Threads::Threads
  PRIVATE simdjson::simdjson ${XXHASH_LIBRARY} ZLIB::ZLIB ${CMAKE_DL_LIBS})

# A vector that loads what two plain stores have just written stalls, and rows are made of those.
target_compile_options(headcount_input PRIVATE $<$<CONFIG:Release>:-O3> -fno-tree-slp-vectorize)

headcount_library(s3 arrow/s3.cpp)
target_link_libraries(headcount_s3 PUBLIC Arrow::arrow_shared)

# See modules.h.
add_library(headcount_arrow MODULE
  arrow/columnar_file.cpp arrow/fields.cpp arrow/module.cpp arrow/objects.cpp arrow/values.cpp)
target_link_libraries(headcount_arrow PRIVATE headcount_input headcount_s3 Parquet::parquet_shared)
add_library(headcount_kafka MODULE kafka/module.cpp)
target_link_libraries(headcount_kafka PRIVATE headcount_input ${RDKAFKA_LIBRARY})
set_target_properties(headcount_arrow headcount_kafka PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
