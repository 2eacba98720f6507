// Arrow and librdkafka would triple the time that every command takes to start. So the code that
// uses each is a module, which is loaded when it is first needed and never unloaded.
#pragma once

#include "input/decompression.h"
#include "input/row_source.h"
#include "input/topic.h"

namespace headcount::input {

// A Parquet or Arrow file, whose parts any threads can read at once.
class ColumnarFile {
 public:
  virtual ~ColumnarFile() = default;

  virtual size_t parts() const = 0;
  // The source must not outlive this.
  virtual absl::StatusOr<std::unique_ptr<RowSource>> Open(size_t first_part,
                                                          size_t end_part) const = 0;
};

class ArrowModule {
 public:
  static absl::StatusOr<const ArrowModule*> Load();
  virtual ~ArrowModule() = default;

  // Checks its columns. Both arguments must outlive the result.
  virtual absl::StatusOr<std::unique_ptr<ColumnarFile>> OpenColumnar(
      const File& file, const Layout& layout) const = 0;
  virtual absl::StatusOr<std::unique_ptr<Decompressor>> NewDecompressor(Codec codec) const = 0;

  struct Objects {
    std::string root;  // As s3://BUCKET/PREFIX.
    std::vector<File> files;
  };
  // The object that an s3:// URL names, whose path is then the root, or all those below it.
  virtual absl::StatusOr<Objects> FindObjects(const std::string& url) const = 0;
};

class KafkaModule {
 public:
  static absl::StatusOr<const KafkaModule*> Load();
  virtual ~KafkaModule() = default;

  // The listener must outlive the topic.
  virtual absl::StatusOr<std::unique_ptr<Topic>> Open(const TopicOptions& options,
                                                      Topic::Listener& listener) const = 0;
};

}  // namespace headcount::input

// Each module defines this, and gives its one object.
extern "C" [[gnu::visibility("default")]] const void* HeadcountModule();
