// Cutting rows into batches, and building them from single events.
#pragma once

#include "client/writer.h"
#include "common/column_builder.h"
#include "headcount/v1/headcount.pb.h"

namespace headcount::client {

// As far as it takes to cut them safely. The server checks the rest.
absl::Status CheckRows(const Rows& rows, const v1::Schema& schema);

// How many rows from `begin` make a batch of about `bytes`. At least one.
size_t RowsWithin(const Rows& rows, size_t begin, size_t bytes);

// The result has an owner. It copies the columns only if `rows` has none.
Rows Cut(const Rows& rows, size_t begin, size_t count);

class RowsBuilder {
 public:
  explicit RowsBuilder(const v1::Schema& schema);

  // An event that is refused adds nothing.
  absl::Status Add(const Event& event);
  size_t rows() const { return keys_.rows(); }
  size_t bytes() const;
  // Valid until the next change.
  Rows View();
  void Clear();

 private:
  KeyType key_type_;
  ColumnBuilder keys_;
  std::vector<ColumnBuilder> labels_;
  size_t least_labels_;
  size_t most_labels_ = 0;  // That any event has had.
  ColumnBuilder times_{Column::Form::kInt64};
  ColumnBuilder values_{Column::Form::kInt64};
  bool has_times_ = false;
  bool has_values_ = false;
};

}  // namespace headcount::client
