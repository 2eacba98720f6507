#include "forms/report.h"

#include "absl/strings/str_join.h"

namespace headcount::forms {

void Report::Add(const input::Progress& progress) {
  bad += progress.rows_skipped;
  filtered += progress.rows_filtered;
  absent_dimensions.insert_range(progress.absent);
}

Row Report::Record(bool has_filter) const {
  Row record = {Field::Number("counted", counted),
                Field::Number("already_counted", already_counted),
                Field::Number("skipped_bad", bad), Field::Number("skipped_expired", expired),
                Field::Number("skipped_future", future)};
  if (has_filter) record.push_back(Field::Number("filtered", filtered));
  if (!absent_dimensions.empty()) {
    record.push_back(Field::Text("absent_dimensions", absl::StrJoin(absent_dimensions, ",")));
  }
  return record;
}

}  // namespace headcount::forms
