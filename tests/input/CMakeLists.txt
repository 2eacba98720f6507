headcount_test(input_test SOURCES chunks_test.cpp csv_splitter_test.cpp digits_test.cpp input_test.cpp logs_test.cpp
                       mapping_test.cpp parts_test.cpp text_test.cpp
               LIBRARIES headcount_input ZLIB::ZLIB)
target_compile_definitions(input_test PRIVATE VECTORS="${CMAKE_CURRENT_SOURCE_DIR}/vectors.tsv")
add_dependencies(input_test headcount_arrow)
