// The C++ client against a server in this process.
#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <bitset>
#include <random>

#include "client/client.h"
#include "client/rows.h"
#include "common/column_builder.h"
#include "common/range_set.h"
#include "server/server.h"

namespace headcount::client {
namespace {

constexpr int kRows = 30'000;

class WriterTest : public testing::Test {
 protected:
  void Create(const std::string& name) {
    v1::CreateCounterRequest request;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
        R"(schema { dimensions { name: "page" } dimensions { name: "shard" type: LABEL_TYPE_INT }
                    window_seconds: 60 value_decimals: 2 })",
        &request));
    request.set_name(name);
    ASSERT_TRUE(client_.Create(request).ok());
  }

  std::string Answer(const std::string& name, bool is_grouped = true) {
    v1::CountRequest request;
    request.add_counters(name);
    if (is_grouped) request.add_by("page");
    if (is_grouped) request.add_by("shard");
    return client_.Count(request).value().SerializeAsString();
  }

  // Every kind of gap, and a dictionary too large to go whole with each batch.
  void Generate() {
    std::mt19937_64 random(1);
    for (int row = 0; row < kRows; ++row) {
      keys_.AddBytes(row % 11 == 0 ? "" : "user-" + std::to_string(random() % 9000));
      pages_.AddBytes("/a/long/path/to/page/" + std::to_string(random() % 20'000));
      row % 7 == 0 ? shards_.AddMissing() : shards_.AddInt(row % 3);
      times_.AddInt(1'700'000'000'000 + row);
      row % 5 == 0 ? values_.AddMissing() : values_.AddInt(row - 100);
    }
    rows_ = {keys_.View(), {pages_.View(), shards_.View()}, times_.View(), values_.View()};
  }

  void AddEach(Writer& writer, int rows) {
    for (int row = 0; row < rows; ++row) {
      const Column& pages = rows_.labels[0];
      Event event{rows_.keys.Entry(row), {pages.Entry(pages.Index(row)), {}}, rows_.times.Int(row)};
      if (rows_.labels[1].Has(row)) event.labels[1] = rows_.labels[1].Int(row);
      if (rows_.values.Has(row)) event.value = rows_.values.Int(row);
      ASSERT_TRUE(writer.Add(event).ok());
    }
  }

  std::unique_ptr<server::Server> server_ =
      server::Server::Start({.listen = "127.0.0.1:0",
                             .metrics_listen = "off",
                             .in_memory = true,
                             .engine = {.backend = Backend::kCpu, .memory_limit = 256 << 20}})
          .value();
  Client client_ =
      Client::Connect({.address = "127.0.0.1:" + std::to_string(server_->port())}).value();
  ColumnBuilder keys_{Column::Form::kString};
  ColumnBuilder pages_{Column::Form::kDictionary};
  ColumnBuilder shards_{Column::Form::kInt64};
  ColumnBuilder times_{Column::Form::kInt64};
  ColumnBuilder values_{Column::Form::kInt64};
  Rows rows_;
};

// Both are open before either sends, so each learns of the other only from the server's refusals.
TEST_F(WriterTest, TwoWritersOfRowsWithGapsCountEachOnce) {
  Generate();
  Create("once");
  Create("twice");
  const auto once = client_.OpenWriter("once").value();
  ASSERT_TRUE(once->Write(rows_).ok() && once->Close().ok());

  std::vector<uint64_t> positions;
  for (uint64_t row = 0; row < kRows; ++row) positions.push_back(10 + 2 * row + row / 1000 * 50);
  const Positions all{0, positions.back() + 7};
  const auto first =
      client_.OpenWriter("twice", {.id = "p", .batch_bytes = 30'000, .checksums = false}).value();
  const auto second =
      client_
          .OpenWriter("twice",
                      {.id = "p", .batch_bytes = 70'000, .checksums = false, .beside = first.get()})
          .value();
  ASSERT_TRUE(first
                  ->WriteAt(Cut(rows_, 5000, 9000), std::span(positions).subspan(5000, 9000),
                            {positions[5000], positions[14'000] - 1})
                  .ok());
  ASSERT_TRUE(second->WriteAt(rows_, positions, all).ok());
  ASSERT_TRUE(first->Flush().ok() && second->Flush().ok());
  EXPECT_EQ(Answer("twice"), Answer("once"));
  EXPECT_EQ(first->report().counted + second->report().counted, kRows);
  EXPECT_EQ(first->report().already_counted + second->report().already_counted, 9000);
  EXPECT_EQ(second->applied().Within(), std::vector{all});

  EXPECT_FALSE(second->WriteAt(rows_, positions, {0, positions.back()}).ok());
  std::swap(positions[3], positions[4]);
  EXPECT_FALSE(second->WriteAt(rows_, positions, all).ok());
}

TEST_F(WriterTest, ColumnsCutAnywhereEqualSingleEvents) {
  Generate();
  Create("events");
  const auto single = client_.OpenWriter("events").value();
  AddEach(*single, kRows);
  ASSERT_TRUE(single->Close().ok());
  EXPECT_EQ(single->report().counted, kRows);
  EXPECT_EQ(client_.Describe("events")->usage().producers(), 0);

  for (const size_t bytes : {3001, 100'003, 8 << 20}) {
    const std::string name = "cut" + std::to_string(bytes);
    Create(name);
    const auto writer = client_.OpenWriter(name, {.connections = 3, .batch_bytes = bytes}).value();
    rows_.owner = bytes == 3001 ? nullptr : std::make_shared<int>();
    ASSERT_TRUE(writer->Write(rows_).ok());
    ASSERT_TRUE(writer->Close().ok());
    EXPECT_TRUE(Answer(name) == Answer("events")) << bytes;
  }
}

TEST_F(WriterTest, FewRowsMayHaveADictionaryLargerThanAMessage) {
  Create("few");
  for (int page = 0; page < 5000; ++page) {
    pages_.AddBytes(std::to_string(page) + std::string(4000, '/'));
  }
  for (const char* key : {"a", "b"}) {
    keys_.AddBytes(key);
    shards_.AddInt(1);
  }
  Rows rows{.keys = keys_.View(),
            .labels = {pages_.View(), shards_.View()},
            .owner = std::make_shared<int>()};
  rows.labels[0].rows = 2;
  const auto writer = client_.OpenWriter("few").value();
  ASSERT_TRUE(writer->Write(rows).ok() && writer->Close().ok());
  EXPECT_EQ(writer->report().counted, 2);
}

TEST_F(WriterTest, WritersWithOneIdCountEachRowOnce) {
  Generate();
  Create("once");
  Create("whole");
  const auto whole = client_.OpenWriter("whole").value();
  ASSERT_TRUE(whole->Write(rows_).ok() && whole->Close().ok());

  // The second opens before the first has sent, so it learns of the overlap from refusals.
  const auto first = client_.OpenWriter("once", {.id = "file", .input = "v1"}).value();
  const auto second =
      client_.OpenWriter("once", {.id = "file", .input = "v1", .batch_bytes = 50'000}).value();
  AddEach(*first, 12'345);
  ASSERT_TRUE(first->Close().ok());
  ASSERT_TRUE(second->Write(rows_).ok() && second->Close().ok());
  EXPECT_EQ(second->report().already_counted, 12'345);
  EXPECT_EQ(second->report().counted, kRows - 12'345);
  EXPECT_TRUE(Answer("once") == Answer("whole"));
  EXPECT_TRUE(absl::IsFailedPrecondition(
      client_.OpenWriter("once", {.id = "file", .input = "v2"}).status()));
}

TEST_F(WriterTest, OtherRowsUnderAnIdAreRefusedAndTheSameOnesResume) {
  Generate();
  Create("c");
  const auto first = client_.OpenWriter("c", {.id = "stream", .batch_bytes = 9000}).value();
  const auto racing = client_.OpenWriter("c", {.id = "stream"}).value();
  AddEach(*first, 12'345);
  ASSERT_TRUE(first->Close().ok());
  const std::string before = Answer("c");

  const auto shorter = client_.OpenWriter("c", {.id = "stream"}).value();
  AddEach(*shorter, 12'344);
  EXPECT_TRUE(shorter->Flush().ok());
  EXPECT_THAT(shorter->Close().ToString(), testing::HasSubstr("it had more rows"));

  // They differ in one value of the last row that was applied.
  std::string values(rows_.values.fixed, 8 * kRows);
  values[8 * 12'344] ^= 1;
  const Column same = rows_.values;
  rows_.values.fixed = values.data();
  const auto other = client_.OpenWriter("c", {.id = "stream"}).value();
  EXPECT_TRUE(absl::IsFailedPrecondition(other->Write(rows_)));
  AddEach(*racing, 12'345);
  EXPECT_TRUE(absl::IsFailedPrecondition(racing->Close()));
  EXPECT_TRUE(Answer("c") == before);

  rows_.values = same;
  const auto again = client_.OpenWriter("c", {.id = "stream"}).value();
  ASSERT_TRUE(again->Write(rows_).ok() && again->Close().ok());
  EXPECT_EQ(again->report().already_counted, 12'345);
  EXPECT_EQ(again->report().counted, kRows - 12'345);
}

TEST_F(WriterTest, BadRowsAreRefusedAndChangeNothing) {
  Generate();
  Create("bad");
  const std::string empty = Answer("bad", false);
  const auto writer = client_.OpenWriter("bad").value();
  EXPECT_TRUE(absl::IsInvalidArgument(writer->Add({.key = int64_t{1}, .labels = {{}, {}}})));
  EXPECT_TRUE(absl::IsInvalidArgument(writer->Add({.key = "a"})));
  Rows shortened = rows_;
  --shortened.times.rows;
  EXPECT_TRUE(absl::IsInvalidArgument(writer->Write(shortened)));

  std::swap(rows_.keys, rows_.times);
  absl::Status status = writer->Write(rows_);
  status.Update(writer->Flush());
  EXPECT_THAT(status.ToString(), testing::HasSubstr("takes string keys"));
  EXPECT_EQ(writer->report().counted, 0);
  EXPECT_EQ(Answer("bad", false), empty);
}

TEST(RangeSet, AgreesWithABitset) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    RangeSet set;
    std::bitset<64> bits;
    for (int step = 0; step < 10; ++step) {
      const uint64_t first = random() % 56;
      const Positions range{first, first + 1 + random() % 8};
      std::bitset<64> gaps;
      for (const Positions& gap : set.Gaps(range)) {
        for (uint64_t i = gap.first; i < gap.end; ++i) gaps.set(i);
      }
      const std::bitset<64> before = bits;
      for (uint64_t i = range.first; i < range.end; ++i) bits.set(i);
      EXPECT_EQ(gaps, bits ^ before);
      set.Add(range);
      EXPECT_EQ(set.size(), (bits & ~(bits << 1)).count());
    }
  }
}

}  // namespace
}  // namespace headcount::client
