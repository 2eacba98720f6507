#include "input/folder.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>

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

// Takes the partitions off the end of a folder's path, and gives them.
fs::path TakePartitions(fs::path& folder) {
  fs::path partitions;
  for (; IsPartition(folder.filename().native()); folder = folder.parent_path()) {
    partitions = folder.filename() / partitions;
  }
  return partitions;
}

// The same for a part of a table, whose records lie outside the part.
absl::Status CheckNoTableAround(const fs::path& whole, bool is_part, const std::string& typed) {
  const auto list = [](const fs::path& path) { return Find({&path.native(), 1}); };
  for (const char* log : {"_delta_log", ".hoodie"}) {
    if (is_part && list(whole / log).ok()) return CheckNoTableFormat(log, typed);
  }
  if (whole.filename() != "data") return absl::OkStatus();
  const absl::Status beside = list(whole.parent_path() / "metadata").status();
  return beside.message().contains("Iceberg") ? CheckNoTableFormat(".metadata.json", typed)
                                              : absl::OkStatus();
}

absl::StatusOr<Found> NameFiles(std::vector<File> files, const std::string& typed, fs::path root) {
  const size_t typed_bytes = typed.size() + (typed.ends_with('/') ? 0 : 1);
  const fs::path partitions = TakePartitions(root);
  HEADCOUNT_TRY(CheckNoTableAround(root, !partitions.empty(), typed));
  Found found{.folder = root.filename(), .part = partitions};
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
  bool has_links = false;
  std::map<fs::path, std::string> linked;  // The files since the first link, by where they are.
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    HEADCOUNT_TRY(CheckNoTableFormat(entry->path().filename(), folder));
    // A link such as "latest" would count its target twice.
    const auto is_alias = [&] {
      const fs::path next = fs::canonical(entry->path().parent_path()) / fs::read_symlink(*entry);
      const auto is_within = [](const fs::path& path, const fs::path& outer) {
        const fs::path way = path.lexically_normal().lexically_relative(outer);
        return way == "." || std::ranges::none_of(way, IsHidden);
      };
      const fs::path target = fs::canonical(*entry);
      return is_within(next, root) || is_within(target, root) || is_within(root, target);
    };
    has_links |= entry->is_symlink();
    if (IsHidden(entry->path().filename()) || (entry->is_symlink() && is_alias())) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      HEADCOUNT_ASSIGN(files.emplace_back(), FindFile(entry->path()));
      if (!has_links) continue;
      const auto [first, is_new] = linked.emplace(fs::canonical(*entry), files.back().name);
      if (!is_new) {
        return Invalid("links make {} and {} the same file; remove one", first->second,
                       files.back().name);
      }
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

std::vector<std::pair<std::string, std::string>> PartitionsOf(const File& file) {
  fs::path folders = fs::path(file.name_in_folder).parent_path();
  if (file.name_in_folder.empty()) {
    std::error_code has_none;
    fs::path around = fs::absolute(file.path, has_none).lexically_normal().parent_path();
    folders = TakePartitions(around);
  }
  std::vector<std::pair<std::string, std::string>> partitions;
  for (const fs::path& folder : folders) {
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
