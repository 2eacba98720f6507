// Finds the files that the user's paths name: themselves, or all in a folder or below a prefix.
#pragma once

#include <optional>
#include <vector>

#include "input/file.h"

namespace headcount::input {

// A folder such as visits/day=2024-03-04 is a part of the folder visits. Its files are named from
// there, so that each has one name whichever part is read, and wherever the whole is moved.
struct Found {
  std::vector<File> files;
  std::optional<std::string> folder;  // The name of the whole.
  std::string part;                   // What the names of these files all start with.
};

// A folder's files come in order of name. Empty ones are left out, and so is whatever starts with
// '.' or '_', as Spark's markers and unfinished work do.
absl::StatusOr<Found> Find(std::span<const std::string> paths);

// From the NAME=TEXT folders that it is in, as Hive writes them; its null is empty. Those above the
// whole are no partitions.
std::vector<std::pair<std::string, std::string>> PartitionsOf(const File& file);

}  // namespace headcount::input
