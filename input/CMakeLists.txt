headcount_library(input
  batch_builder.cpp byte_source.cpp chunks.cpp csv_splitter.cpp fingerprint.cpp header.cpp
  json_parser.cpp line_reader.cpp mapping.cpp reader.cpp row_parser.cpp table_parser.cpp
  time_format.cpp time_parser.cpp)
target_link_libraries(headcount_input
  PUBLIC headcount_common Threads::Threads
  PRIVATE simdjson::simdjson ${XXHASH_LIBRARY} ZLIB::ZLIB)
