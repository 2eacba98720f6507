#include "input/folder.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"
#include "input/modules.h"

namespace headcount::input {
namespace {

namespace fs = std::filesystem;

std::string Unescaped(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[at];
    if (is_escape) at += 2;
  }
  return plain;
}

bool IsPartition(std::string_view name) { return name.contains('=') && !name.starts_with('='); }

bool IsHidden(const fs::path& part) {
  const std::string& name = part.native();
  return name.starts_with('.') || (name.starts_with('_') && !IsPartition(name));
}

// Their folders keep the files of rows that have been deleted or rewritten.
absl::Status CheckNoTableFormat(const fs::path& within, const std::string& root) {
  const std::string& name = within.native();
  const char* format = name.contains("_delta_log")        ? "Delta Lake"
                       : name.contains(".hoodie")         ? "Hudi"
                       : name.ends_with(".metadata.json") ? "Iceberg"
                                                          : nullptr;
  if (format == nullptr) return absl::OkStatus();
  return Invalid(
      "{} holds a table of {}, whose old files would count rows twice; export it as plain Parquet",
      Printable(root), format);
}

absl::StatusOr<Found> NameFiles(std::vector<File> files, const std::string& typed, fs::path root) {
  Found found;
  const size_t typed_bytes = typed.size() + (typed.ends_with('/') ? 0 : 1);
  fs::path partitions;
  for (; IsPartition(root.filename().native()); root = root.parent_path()) {
    partitions = root.filename() / partitions;
  }
  found.folder = root.filename();
  for (File& file : files) {
    const fs::path within = file.path.substr(typed_bytes);
    HEADCOUNT_TRY(CheckNoTableFormat(within, typed));
    if (file.size == 0 || std::ranges::any_of(within, IsHidden)) continue;
    file.name_in_folder = partitions / within;
    found.files.push_back(std::move(file));
  }
  std::ranges::sort(found.files, {}, &File::path);
  return found;
}

absl::StatusOr<Found> FindInFolder(const std::string& folder) try {
  const fs::path root = fs::canonical(folder);
  std::vector<File> files;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    HEADCOUNT_TRY(CheckNoTableFormat(entry->path().filename(), folder));
    // A link such as "latest" would count its target twice.
    const auto is_alias = [&] {
      const fs::path target = fs::canonical(*entry).lexically_relative(root);
      return std::ranges::none_of(target, IsHidden);
    };
    if (IsHidden(entry->path().filename()) || (entry->is_symlink() && is_alias())) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      HEADCOUNT_ASSIGN(files.emplace_back(), FindFile(entry->path()));
    }
  }
  return NameFiles(std::move(files), folder, root);
} catch (const fs::filesystem_error& error) {
  return Error(absl::StatusCode::kFailedPrecondition, "cannot list {}: {}",
               Printable(error.path1().empty() ? folder : error.path1().native()),
               error.code().message());
}

}  // namespace

absl::StatusOr<Found> Find(std::span<const std::string> paths) {
  if (paths.empty()) return Invalid("name a file to read, or - for standard input");
  if (std::ranges::count(paths, "-") > 1) {
    return Invalid("standard input (-) can be read only once");
  }
  std::error_code is_reported_later;
  if (paths.size() == 1 && paths[0] != "-" && fs::is_directory(paths[0], is_reported_later)) {
    return FindInFolder(paths[0]);
  }
  Found found;
  for (const std::string& path : paths) {
    if (!path.starts_with("s3://")) {
      HEADCOUNT_ASSIGN(found.files.emplace_back(), FindFile(path));
      continue;
    }
    HEADCOUNT_ASSIGN(const ArrowModule* arrow, ArrowModule::Load());
    HEADCOUNT_ASSIGN(ArrowModule::Objects objects, arrow->FindObjects(path));
    if (objects.files.size() == 1 && objects.files[0].path == objects.root) {
      found.files.push_back(objects.files[0]);
    } else if (paths.size() == 1) {
      return NameFiles(std::move(objects.files), objects.root, objects.root);
    } else {
      return Invalid("{} is a folder, which must be the only input of its run",
                     Printable(objects.root));
    }
  }
  return found;
}

std::vector<std::pair<std::string, std::string>> PartitionsOf(std::string_view path) {
  std::vector<std::pair<std::string, std::string>> partitions;
  for (const fs::path& folder : fs::path(path).lexically_normal().parent_path()) {
    if (!IsPartition(folder.native())) continue;
    const std::pair<std::string_view, std::string_view> sides =
        absl::StrSplit(folder.native(), absl::MaxSplits('=', 1));
    partitions.emplace_back(Unescaped(sides.first), sides.second == "__HIVE_DEFAULT_PARTITION__"
                                                        ? ""
                                                        : Unescaped(sides.second));
  }
  return partitions;
}

}  // namespace headcount::input
