// A run of consecutive rows, as it goes from the thread that read it to the one that delivers it.
#pragma once

#include "input/batch_builder.h"

namespace headcount::input {

struct BadRow {
  absl::Status Describe(uint64_t shift = 0) const {
    return input::Describe(fault, file->name,
                           {where.unit, where.first + shift, where.last + shift});
  }

  Fault fault;
  const File* file;
  Where where;
};

struct Piece {
  Rows batch;         // It may have none.
  uint64_t rows = 0;  // With those that are bad or filtered out.
  uint64_t filtered = 0;
  std::vector<BadRow> bad_rows;  // With Options::wants_one_batch, only the first few thousand.
};

class PieceBuilder {
 public:
  PieceBuilder(BatchBuilder empty, const Options& options)
      : batch_(std::move(empty)),
        skips_bad_rows_(options.skip_bad_rows),
        wants_one_batch_(options.wants_one_batch) {}

  // Adds the source's row, unless that is a bad one that ends the read: see obstacle().
  bool Add(const RowSource& source, const File& file) {
    if (batch_.LeavesOut(source.row())) {
      ++piece_.filtered;
    } else if (std::optional<Fault> fault = batch_.Add(source.row())) {
      BadRow bad{*std::move(fault), &file, source.where()};
      if (!skips_bad_rows_) {
        obstacle_ = bad.Describe();
        return false;
      }
      if (piece_.bad_rows.size() < kMostBadRows) piece_.bad_rows.push_back(std::move(bad));
    }
    ++piece_.rows;
    return true;
  }
  const absl::Status& obstacle() const { return obstacle_; }

  uint64_t rows() const { return piece_.rows; }
  size_t good_rows() const { return batch_.rows(); }
  bool full() const {
    return batch_.full() || (piece_.bad_rows.size() >= kMostBadRows && !wants_one_batch_);
  }
  // Leaves it empty.
  Piece Take() {
    piece_.batch = batch_.Take();
    return std::exchange(piece_, {});
  }

 private:
  static constexpr size_t kMostBadRows = 4096;

  BatchBuilder batch_;
  bool skips_bad_rows_;
  bool wants_one_batch_;
  Piece piece_;
  absl::Status obstacle_;
};

}  // namespace headcount::input
