headcount_test(client_test SOURCES exit_test.cpp writer_test.cpp
  LIBRARIES headcount_client headcount_server OpenSSL::Crypto)
