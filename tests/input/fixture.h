// Reads texts as files and pipes, and gives their rows as lines.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "common/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "input/folder.h"
#include "input/reader.h"

namespace headcount::input {

using namespace std::literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

inline std::string Cell(const Column& column, size_t row) {
  if (!column.Has(row)) return "";
  if (column.is_int()) return std::to_string(column.Int(row));
  if (column.is_text()) return std::string(column.Entry(column.Index(row)));
  return {column.fixed + row * 16, 16};
}

class InputTest : public ::testing::Test {
 protected:
  void SetUp() override {
    folder_ = ::testing::TempDir() + "headcount-input-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    options_.key_columns = {"user"};
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string Write(const std::string& name, std::string_view text) {
    std::ofstream(folder_ + "/" + name, std::ios::binary) << text;
    return folder_ + "/" + name;
  }

  std::string Gzip(std::string_view text) {
    const std::string path = folder_ + "/scratch";
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
    gzclose(file);
    std::ifstream stream(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  // Makes a pipe the input, and returns its writing end.
  int Pipe(std::string_view text) {
    files_ = {folder_ + "/pipe"};
    std::filesystem::remove(files_[0]);
    EXPECT_EQ(mkfifo(files_[0].c_str(), 0600), 0);
    const int pipe = open(files_[0].c_str(), O_RDWR);
    EXPECT_EQ(write(pipe, text.data(), text.size()), std::ssize(text));
    return pipe;
  }

  absl::Status ReadFiles(const Callbacks& callbacks) {
    progress_ = {};
    HEADCOUNT_ASSIGN(const Found found, Find(files_));
    return Read(found.files, options_, callbacks, progress_);
  }

  // Reads `files_`. Gives each row as "key|labels|time|value", and then any error.
  std::vector<std::string> ReadAll() {
    std::vector<std::string> lines;
    const auto on_rows = [&](const Rows& rows) {
      for (size_t row = 0; row < rows.keys.rows; ++row) {
        std::string& line = lines.emplace_back(Cell(rows.keys, row));
        for (const Column& labels : rows.labels) line += '|' + Cell(labels, row);
        if (!rows.times.absent()) line += '|' + Cell(rows.times, row);
        if (!rows.values.absent()) line += '|' + Cell(rows.values, row);
      }
      ++batches_;
      return absl::OkStatus();
    };
    const auto on_bad_row = [&](const absl::Status& status) { bad_.push_back(Message(status)); };
    const auto on_fingerprint = [&](const std::string& text) {
      fingerprint_ = text;
      return absl::OkStatus();
    };
    const absl::Status status = ReadFiles({on_fingerprint, on_rows, on_bad_row});
    if (!status.ok()) lines.push_back(Message(status));
    return lines;
  }

  // ReadAll's lines, and then all else that the read has told.
  std::vector<std::string> Outcome() {
    bad_.clear();
    std::vector<std::string> all = ReadAll();
    // What is absent is told only of a read that has reached its end.
    if (all.empty() || !all.back().contains(", line ")) all.append_range(progress_.absent);
    all.append_range(bad_);
    all.push_back(fmt::format("{} {} {} {}", progress_.rows_passed, progress_.rows_skipped,
                              progress_.rows_filtered, std::exchange(fingerprint_, "")));
    return all;
  }

  std::vector<std::string> ReadText(std::string_view text, const std::string& name = "in.csv") {
    files_ = {Write(name, text)};
    return ReadAll();
  }

  // The time in UTC, or the error.
  std::string Time(const std::string& text) {
    options_.time_column = "at";
    const std::string line = ReadText("user,at\nu," + text + "\n").at(0);
    if (!line.starts_with("u|")) return line.substr(line.find(' '));
    return absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S",
                            absl::FromUnixMillis(std::stoll(line.substr(2))), absl::UTCTimeZone());
  }

  std::string folder_;
  std::vector<std::string> files_;
  Options options_;
  Progress progress_;
  std::string fingerprint_;
  std::vector<std::string> bad_;
  std::atomic<int> batches_ = 0;
};

}  // namespace headcount::input
