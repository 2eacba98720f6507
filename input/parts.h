// Reads whole files, and the row groups of Parquet, on every core, and hands over their rows in
// order. A thread that is too far ahead waits, which bounds the memory.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "input/input.h"
#include "input/piece.h"

namespace headcount::input {

class Parts {
 public:
  struct Result {
    Piece piece;
    Input* input;
    uint64_t stored_bytes = 0;  // That were read for it.
    // With the last piece of a part.
    bool is_last = false;
    absl::Status status;
    std::vector<bool> seen;
  };

  // The arguments must outlive it.
  Parts(std::span<Input> inputs, const PieceBuilder& empty, const Options& options);
  ~Parts();

  // Nothing after the last.
  std::optional<Result> Next();

 private:
  struct Part {
    Input* input;
    size_t number;
    std::list<Result> results;
  };

  void Work();
  absl::Status Read(Part& part, PieceBuilder& piece, Result& last);
  absl::Status Hand(Part& part, Result result);

  const PieceBuilder& empty_;
  const Options& options_;
  std::vector<Part> parts_;

  std::mutex mutex_;
  std::condition_variable handed_;
  std::condition_variable taken_;
  std::atomic<size_t> begun_ = 0;
  size_t head_ = 0;  // The part that Next takes from.
  size_t held_ = 0;  // Results, in all the parts.
  std::atomic<bool> is_ending_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace headcount::input
