headcount_test(input_test SOURCES csv_splitter_test.cpp input_test.cpp text_test.cpp
               LIBRARIES headcount_input ZLIB::ZLIB)
