// What an ingest has done.
#pragma once

#include "forms/output.h"
#include "input/reader.h"

namespace headcount::forms {

struct Report {
  void Add(const input::Progress& progress);
  // A writer's report.
  void Add(const auto& sent)
    requires requires { sent.counted; }
  {
    counted += sent.counted;
    already_counted += sent.already_counted;
    expired += sent.skipped_expired;
    future += sent.skipped_future;
    absent_dimensions.insert_range(sent.absent_dimensions);
  }
  Row Record(bool has_filter) const;

  uint64_t counted = 0;
  uint64_t already_counted = 0;
  uint64_t bad = 0;
  uint64_t expired = 0;
  uint64_t future = 0;
  uint64_t filtered = 0;
  std::set<std::string> absent_dimensions;
};

}  // namespace headcount::forms
