// A file of a read, with what is known of it.
#pragma once

#include "input/modules.h"

namespace headcount::input {

struct Input {
  // Finds its layout. If it is regular, also checks that it has the columns.
  absl::Status Prepare(const Options& options, const Mapping& mapping);

  // Each can be read on its own. Text has one.
  size_t parts() const { return columnar != nullptr ? columnar->parts() : 1; }
  absl::StatusOr<std::unique_ptr<RowSource>> Open(size_t first_part, size_t end_part,
                                                  const Heartbeat& heartbeat) const;

  void NoteSeen(const std::vector<bool>& fields) {
    seen.resize(layout.wanted.size());
    for (size_t field = 0; field < fields.size(); ++field)
      seen[field] = seen[field] || fields[field];
  }

  File file;
  Layout layout;
  std::unique_ptr<ColumnarFile> columnar;
  bool is_compressed = false;
  bool has_rows = false;
  std::vector<bool> seen;  // RowSource::Seen, of all that has been read.
};

}  // namespace headcount::input
