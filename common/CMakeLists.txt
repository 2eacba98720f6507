headcount_library(common column_builder.cpp host.cpp text.cpp thread_sanitizer.cpp)
target_link_libraries(headcount_common
  PUBLIC absl::flat_hash_map absl::int128 absl::statusor absl::strings absl::time fmt::fmt
  PRIVATE simdjson::simdjson)
set_source_files_properties(column_builder.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
