add_library(engine_model STATIC events.cpp fixture.cpp model.cpp)
target_link_libraries(engine_model PUBLIC headcount_engine GTest::gtest)

# One program, so that it can be carried to a machine with a GPU.
headcount_test(engine_test
  SOURCES accuracy_test.cpp audit_test.cpp bad_input_test.cpp concurrency_test.cpp
          datasketches_test.cpp fragment_test.cpp ingest_test.cpp memory_test.cpp
          pitfalls_test.cpp property_test.cpp query_test.cpp segment_test.cpp
          shortcuts_test.cpp sketch_test.cpp windows_test.cpp
  LIBRARIES engine_model headcount_workload)
set_source_files_properties(datasketches_test.cpp PROPERTIES
  COMPILE_DEFINITIONS HEADCOUNT_SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
