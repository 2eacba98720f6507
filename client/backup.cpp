#include "client/backup.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "common/status.h"
#include "common/text.h"

namespace headcount::client {

absl::Status BackupWriter::Check(bool succeeded) const {
  if (succeeded) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition, "cannot write {}: {}",
               Printable((directory_ / name_).string()), std::strerror(errno));
}

absl::Status BackupWriter::Begin() {
  std::error_code error;
  if (std::filesystem::create_directories(directory_, error)) {
    std::filesystem::permissions(directory_, std::filesystem::perms::owner_all, error);
  }
  errno = error.value();
  HEADCOUNT_TRY(Check(!error));
  if (std::filesystem::is_empty(directory_, error)) return absl::OkStatus();
  return Invalid("{} is not empty; a backup needs a new directory", Printable(directory_.string()));
}

absl::Status BackupWriter::Append(const std::string& name, std::string_view data) {
  if (name != name_ || file_ == nullptr) {
    if (name.empty() || name[0] == '.' || name.contains('/')) {
      return Error(absl::StatusCode::kDataLoss, "the server named a file {}", Quoted(name));
    }
    HEADCOUNT_TRY(End().status());
    name_ = name;
    // The directory may be one that others can read.
    const int file =
        open((directory_ / name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    file_.reset(file < 0 ? nullptr : fdopen(file, "w"));
    HEADCOUNT_TRY(Check(file_ != nullptr));
  }
  bytes_ += data.size();
  return Check(std::fwrite(data.data(), 1, data.size(), file_.get()) == data.size());
}

absl::StatusOr<uint64_t> BackupWriter::End() {
  if (file_ == nullptr) return bytes_;
  HEADCOUNT_TRY(Check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0));
  const File directory(std::fopen(directory_.c_str(), "re"), std::fclose);
  HEADCOUNT_TRY(Check(directory != nullptr && fsync(fileno(directory.get())) == 0));
  file_.reset();
  return bytes_;
}

}  // namespace headcount::client
