// Which certificates a program trusts when it calls an object store or Kafka.
#pragma once

#include <cstdlib>
#include <filesystem>

namespace headcount {

// The OpenSSL that comes with the programs would look where it was built. For main(), before any
// thread starts.
inline void TrustTheSystemsAuthorities() {
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (std::error_code error; std::filesystem::exists(file, error)) {
      setenv("SSL_CERT_FILE", file, 0);
    }
  }
}

}  // namespace headcount
