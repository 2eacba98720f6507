#include "input/arrow/s3.h"

#include <arrow/filesystem/s3fs.h>

namespace headcount::input {
namespace {

// It must be shut down before the process exits.
struct S3Library {
  ~S3Library() { std::ignore = arrow::fs::EnsureS3Finalized(); }
};

}  // namespace

arrow::Result<Bucket> OpenBucket(const std::string& url, int retries) {
  // A secret key may hold a slash, but a bucket's name holds no colon.
  const size_t name = url.find("//") + 2;
  if (url.substr(name, url.find('/', name) - name).find_first_of(":@") != std::string::npos) {
    return arrow::Status::Invalid(
        "an s3:// URL takes no credentials; give them as AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY, or in AWS's files");
  }
  static std::weak_ptr<const void> shared;
  Bucket bucket{shared.lock()};
  if (bucket.library == nullptr) shared = bucket.library = std::make_shared<S3Library>();
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());

  // The path is as AWS's tools show it, and Arrow would take it for escaped.
  const size_t query = std::min(url.find('?'), url.size());
  bucket.path = url.substr(name, query - name);
  while (bucket.path.ends_with('/')) bucket.path.pop_back();
  ARROW_ASSIGN_OR_RAISE(auto options, arrow::fs::S3Options::FromUri(
                                          "s3://" + bucket.path.substr(0, bucket.path.find('/')) +
                                          url.substr(query)));
  if (bucket.path.empty()) return arrow::Status::Invalid("write it as s3://BUCKET/PREFIX");
  options.allow_delayed_open = true;  // A small object then takes one request to write.
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) {
    options.tls_ca_file_path = authorities;
  }
  options.connect_timeout = 2;
  options.request_timeout = 5;  // Of silence.
  options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(retries);
  ARROW_ASSIGN_OR_RAISE(bucket.system, arrow::fs::S3FileSystem::Make(options));
  return bucket;
}

}  // namespace headcount::input
