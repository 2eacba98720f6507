headcount_test(input_test SOURCES csv_splitter_test.cpp input_test.cpp text_test.cpp
               LIBRARIES headcount_input ZLIB::ZLIB)
target_compile_definitions(input_test PRIVATE VECTORS="${CMAKE_CURRENT_SOURCE_DIR}/vectors.tsv")
