#include <gtest/gtest.h>
#include <openssl/crypto.h>

#include <cstdlib>

namespace headcount::client {
namespace {

bool OpenSslWorks() { return OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, nullptr) == 1; }

// Handlers run in reverse, so this one would come after OpenSSL's.
void UseOpenSslAndExit() {
  std::atexit([] { std::_Exit(OpenSslWorks() ? EXIT_SUCCESS : EXIT_FAILURE); });
  if (OpenSslWorks()) std::exit(EXIT_FAILURE);  // NOLINT(concurrency-mt-unsafe)
}

TEST(ExitDeathTest, OpenSslLastsAsLongAsTheThreadsThatUseIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(UseOpenSslAndExit(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace
}  // namespace headcount::client
