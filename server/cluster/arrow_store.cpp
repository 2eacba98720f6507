// An ObjectStore on one of Arrow's file systems.
#include <arrow/buffer.h>
#include <arrow/filesystem/localfs.h>
#include <arrow/io/file.h>
#include <arrow/util/thread_pool.h>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "common/id.h"
#include "common/status.h"
#include "common/text.h"
#include "input/arrow/s3.h"
#include "server/cluster/object_store.h"

namespace headcount::server {
namespace {

// Arrow queues the parts of an upload without limit.
constexpr size_t kMostUnsentBytes = size_t{64} << 20;
constexpr int kUploadThreads = 16;
constexpr int64_t kMostTextBytes = 4096;

absl::Status Checked(const arrow::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable, "the object store: {}", status.message());
}

template <typename T>
absl::StatusOr<T> Checked(arrow::Result<T> result) {
  HEADCOUNT_TRY(Checked(result.status()));
  return std::move(result).ValueUnsafe();
}

absl::Status Sync(int descriptor) {
  if (fsync(descriptor) == 0) return absl::OkStatus();
  return Checked(arrow::Status::IOError("cannot sync: ", std::strerror(errno)));
}

absl::Status SyncFolderOf(const std::string& path) {
  const int folder = open(std::filesystem::path(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  absl::Status status = Sync(folder);
  close(folder);
  return status;
}

class ArrowWriter : public ObjectStore::Writer {
 public:
  ArrowWriter(std::shared_ptr<arrow::io::OutputStream> stream, std::string path)
      : stream_(std::move(stream)), path_(std::move(path)) {}
  ~ArrowWriter() override { std::ignore = stream_->Abort(); }

  absl::Status Append(std::span<const char> bytes) override {
    HEADCOUNT_TRY(Checked(stream_->Write(bytes.data(), static_cast<int64_t>(bytes.size()))));
    unsent_ += bytes.size();
    if (unsent_ < kMostUnsentBytes) return absl::OkStatus();
    unsent_ = 0;
    return Checked(stream_->Flush());
  }

  // Arrow leaves a local file in the kernel's cache.
  absl::Status Finish() override {
    if (const auto* file = dynamic_cast<arrow::io::FileOutputStream*>(stream_.get())) {
      HEADCOUNT_TRY(Sync(file->file_descriptor()));
      HEADCOUNT_TRY(SyncFolderOf(path_));
    }
    return Checked(stream_->Close());
  }

 private:
  const std::shared_ptr<arrow::io::OutputStream> stream_;
  const std::string path_;
  size_t unsent_ = 0;
};

class ArrowStore : public ObjectStore {
 public:
  ArrowStore(std::shared_ptr<arrow::fs::FileSystem> system, const std::string& root,
             std::shared_ptr<const void> library = nullptr)
      : library_(std::move(library)),
        system_(std::move(system)),
        root_(root.ends_with('/') ? root : root + "/") {}

  absl::StatusOr<std::unique_ptr<Writer>> Create(const std::string& name) override {
    HEADCOUNT_ASSIGN(auto stream, Checked(system_->OpenOutputStream(root_ + name)));
    return std::make_unique<ArrowWriter>(std::move(stream), root_ + name);
  }

  absl::Status Read(const std::string& name, uint64_t size, uint64_t offset,
                    std::span<char> bytes) override {
    // With the size, opening takes no request.
    arrow::fs::FileInfo known(root_ + name, arrow::fs::FileType::File);
    known.set_size(static_cast<int64_t>(size));
    const auto read = [&]() -> arrow::Result<int64_t> {
      ARROW_ASSIGN_OR_RAISE(const auto file, system_->OpenInputFile(known));
      return file->ReadAt(static_cast<int64_t>(offset), std::ssize(bytes), bytes.data());
    };
    const arrow::Result<int64_t> count = read();
    if (count.ok() && *count == std::ssize(bytes)) return absl::OkStatus();
    return Explained(count.ok() ? arrow::Status::IOError("a read ended early") : count.status(),
                     name, size);
  }

  absl::Status Remove(const std::string& name) override {
    const absl::Status status = Explained(system_->DeleteFile(root_ + name), name);
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  }

  absl::StatusOr<std::vector<std::string>> List() override {
    arrow::fs::FileSelector folder;
    folder.base_dir = root_ + kSegmentsFolder;
    folder.allow_not_found = true;
    HEADCOUNT_ASSIGN(const auto files, Checked(system_->GetFileInfo(folder)));
    std::vector<std::string> names;
    for (const arrow::fs::FileInfo& file : files) {
      if (file.IsFile()) names.push_back(fmt::format("{}/{}", kSegmentsFolder, file.base_name()));
    }
    return names;
  }

  absl::Status WriteText(const std::string& name, std::string_view text) override {
    const bool is_local = system_->type_name() == "local";
    const std::string written = is_local ? fmt::format("{}.{}", name, IdText(NewId())) : name;
    if (is_local) HEADCOUNT_TRY(Checked(system_->CreateDir(root_ + kSegmentsFolder, false)));
    HEADCOUNT_ASSIGN(const auto writer, Create(written));
    HEADCOUNT_TRY(writer->Append(text));
    HEADCOUNT_TRY(writer->Finish());
    if (!is_local) return absl::OkStatus();
    HEADCOUNT_TRY(Checked(system_->Move(root_ + written, root_ + name)));
    return SyncFolderOf(root_ + name);
  }

  absl::StatusOr<std::string> ReadText(const std::string& name) override {
    const auto read = [&]() -> arrow::Result<std::shared_ptr<arrow::Buffer>> {
      ARROW_ASSIGN_OR_RAISE(const auto stream, system_->OpenInputStream(root_ + name));
      return stream->Read(kMostTextBytes);
    };
    const auto text = read();
    if (text.ok()) return (*text)->ToString();
    return Explained(text.status(), name);
  }

 private:
  // Arrow has no code for a missing object, so it is looked for.
  absl::Status Explained(const arrow::Status& status, const std::string& name, uint64_t size = 0) {
    if (status.ok()) return absl::OkStatus();
    const arrow::Result<arrow::fs::FileInfo> found = system_->GetFileInfo(root_ + name);
    if (found.ok() && !found->IsFile()) return absl::NotFoundError("it is missing");
    if (found.ok() && static_cast<uint64_t>(found->size()) < size) {
      return absl::DataLossError("it is cut short");
    }
    return Checked(status);
  }

  const std::shared_ptr<const void> library_;
  const std::shared_ptr<arrow::fs::FileSystem> system_;
  const std::string root_;
};

absl::StatusOr<std::shared_ptr<ObjectStore>> OpenS3(const std::string& url) {
  const arrow::Result<input::Bucket> opened = input::OpenBucket(url, /*retries=*/2);
  if (opened.status().IsInvalid()) return Invalid("--storage: {}", opened.status().message());
  HEADCOUNT_ASSIGN(const input::Bucket bucket, Checked(opened));
  HEADCOUNT_TRY(Checked(arrow::io::SetIOThreadPoolCapacity(kUploadThreads)));
  return std::make_shared<ArrowStore>(bucket.system, bucket.path, bucket.library);
}

}  // namespace

absl::StatusOr<std::shared_ptr<ObjectStore>> OpenObjectStore(const std::string& location) {
  if (location.starts_with("s3://")) return OpenS3(location);
  if (location.find("://") != std::string::npos) {
    return Invalid("--storage takes s3://BUCKET/PREFIX, or a directory");
  }
  std::error_code error;
  if (!std::filesystem::is_directory(location, error)) {
    return Invalid("--storage: there is no directory {}", Quoted(location));
  }
  return std::make_shared<ArrowStore>(std::make_shared<arrow::fs::LocalFileSystem>(),
                                      std::filesystem::canonical(location, error));
}

}  // namespace headcount::server
