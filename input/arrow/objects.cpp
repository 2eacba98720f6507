#include "input/arrow/objects.h"

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/util/key_value_metadata.h>
#include <sys/stat.h>

#include "common/status.h"
#include "common/text.h"
#include "input/arrow/s3.h"

namespace headcount::input {
namespace {

constexpr int kRetries = 6;
// Each read is a request. A header needs little, and a chunk with its last row a little over 4 MiB.
constexpr int64_t kFirstReadBytes = int64_t{320} << 10;
constexpr int64_t kReadBytes = int64_t{4} << 20;

class ObjectSource final : public ByteSource {
 public:
  ObjectSource(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string name, int64_t offset)
      : file_(std::move(file)), name_(std::move(name)), offset_(offset) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    if (rest_.empty()) {
      const auto read = file_->ReadAt(offset_, held_ == nullptr ? kFirstReadBytes : kReadBytes);
      if (!read.ok()) return Unreadable(name_, read.status());
      held_ = *read;
      rest_ = std::string_view(*held_);
      offset_ += held_->size();
    }
    const size_t bytes = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(bytes);
    return bytes;
  }

 private:
  const std::shared_ptr<arrow::io::RandomAccessFile> file_;
  const std::string name_;
  int64_t offset_;
  std::shared_ptr<arrow::Buffer> held_;
  std::string_view rest_;
};

class Object final : public Content {
 public:
  Object(Bucket bucket, arrow::fs::FileInfo info)
      : bucket_(std::move(bucket)), info_(std::move(info)) {}

  std::string url() const { return "s3://" + info_.path(); }
  // Since the size is known, this takes no request.
  arrow::Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenFile() const {
    return bucket_.system->OpenInputFile(info_);
  }

  absl::StatusOr<std::unique_ptr<ByteSource>> Open(uint64_t offset) const override {
    const auto file = OpenFile();
    if (!file.ok()) return Unreadable(url(), file.status());
    return std::make_unique<ObjectSource>(*file, url(), offset);
  }

  absl::StatusOr<std::string> Version() const override {
    const auto version = [&]() -> arrow::Result<std::string> {
      ARROW_ASSIGN_OR_RAISE(const auto file, bucket_.system->OpenInputFile(info_.path()));
      if (file->GetSize() != info_.size()) {
        return arrow::Status::IOError("it changed while it was being read");
      }
      ARROW_ASSIGN_OR_RAISE(const auto metadata, file->ReadMetadata());
      return metadata == nullptr ? "" : metadata->Get("ETag").ValueOr("");
    }();
    if (!version.ok()) return Unreadable(url(), version.status());
    return *version;
  }

 private:
  const Bucket bucket_;
  const arrow::fs::FileInfo info_;
};

arrow::Result<ArrowModule::Objects> List(const Bucket& bucket) {
  ArrowModule::Objects objects{.root = "s3://" + bucket.path};
  ARROW_ASSIGN_OR_RAISE(const arrow::fs::FileInfo named, bucket.system->GetFileInfo(bucket.path));
  arrow::fs::FileInfoVector found = {named};
  if (named.type() == arrow::fs::FileType::NotFound) {
    return arrow::Status::IOError("there is no such object, and none below it");
  }
  if (!named.IsFile()) {
    arrow::fs::FileSelector folder;
    folder.base_dir = bucket.path;
    folder.recursive = true;
    ARROW_ASSIGN_OR_RAISE(found, bucket.system->GetFileInfo(folder));
  }
  for (const arrow::fs::FileInfo& info : found) {
    if (!info.IsFile()) continue;
    const auto object = std::make_shared<Object>(bucket, info);
    objects.files.push_back({.path = object->url(),
                             .name = Printable(object->url()),
                             .regular = true,
                             .size = static_cast<uint64_t>(info.size()),
                             .content = object});
  }
  return objects;
}

}  // namespace

absl::Status Unreadable(std::string_view name, const arrow::Status& status) {
  return Error(absl::StatusCode::kFailedPrecondition, "cannot read {}: {}", name, status.message());
}

absl::StatusOr<ArrowModule::Objects> FindObjects(const std::string& url) {
  const arrow::Result<Bucket> bucket = OpenBucket(url, kRetries);
  if (!bucket.ok()) return Unreadable("the bucket", bucket.status());
  const arrow::Result<ArrowModule::Objects> objects = List(*bucket);
  if (!objects.ok()) return Unreadable("s3://" + bucket->path, objects.status());
  return *objects;
}

arrow::Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForArrow(const File& file) {
  if (const auto* object = dynamic_cast<const Object*>(file.content.get())) {
    return object->OpenFile();
  }
  if (file.content != nullptr) return arrow::Status::Invalid("it is read only from a file");
  ARROW_ASSIGN_OR_RAISE(auto opened,
                        arrow::io::ReadableFile::Open(file.path == "-" ? "/dev/stdin" : file.path));
  struct stat info = {};
  if (fstat(opened->file_descriptor(), &info) != 0 || info.st_ino != file.inode ||
      std::cmp_not_equal(info.st_size, file.size)) {
    return arrow::Status::IOError("it changed while it was being read");
  }
  return opened;
}

}  // namespace headcount::input
