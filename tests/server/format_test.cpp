// The stores of format-1, which release 0.1.0 wrote.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "tests/server/rig.h"

namespace headcount::server {
namespace {

using testing::HasSubstr;

constexpr char kLog[] = "log-000000000002";

FakeDisk::Files Fixture(const std::string& name = "kinds") {
  FakeDisk::Files files;
  for (const auto& entry :
       std::filesystem::directory_iterator(HEADCOUNT_FIXTURES "/format-1/" + name)) {
    std::ifstream file(entry.path(), std::ios::binary);
    files[entry.path().filename()].assign(std::istreambuf_iterator<char>(file), {});
  }
  return files;
}

// Also checks that a refused store is left as it was.
absl::Status Refusal(const FakeDisk::Files& files) {
  static const auto engine = Checked(Engine::Open({.backend = Backend::kCpu}));
  const auto disk = FakeDisk::With(files);
  absl::Status status = Catalog::Open(*engine, Clock::System(), disk->Mount()).status();
  EXPECT_TRUE(status.ok() || disk->files() == files);
  return status;
}

TEST(Format, Version1OpensWhole) {
  Rig rig(FakeDisk::With(Fixture()));
  EXPECT_EQ(rig.Count("visits", {"country", "campaign"}),
            ",0,15,15,887.75\nNO,7,117,120,6442.00\nSE,-1,10,10,832.50\n");
  EXPECT_EQ(rig.Count("ids"), "994,1000,\n");
  EXPECT_EQ(rig.Count("devices"), "1,1,\n");
  EXPECT_EQ(rig.Count("imported", {"kind"}), "coupons,5,0,\ndense,955,0,\n");
  EXPECT_EQ(rig.Count("copy"), "117,120,6442.00\n");
  EXPECT_THAT(rig.Count("gone"), HasSubstr("no counter"));

  const auto visits = Checked(rig.catalog().Find("visits"));
  EXPECT_EQ(visits->schema(),
            (Schema{KeyType::kString, {{"country"}, {"campaign", LabelType::kInt}}, 3600, 2, 6}));
  EXPECT_EQ(visits->memory_limit, 64 << 20);
  EXPECT_EQ(Checked(rig.catalog().Find("devices"))->retain_seconds, int64_t{36'500} * 86'400);
  for (const auto& [name, rows] : {std::pair{"first", 100U}, std::pair{"second", 50U}}) {
    EXPECT_THAT(visits->producers.at(visits->producer_ids.at(name)).applied.Within(),
                testing::ElementsAre(Positions{0, rows}));
  }
}

TEST(Format, AReplicaOfASetDoesNotStartAlone) {
  for (const char* name : {"set/a", "set/b", "set/c", "set/c-behind", "set/a-without-c"}) {
    EXPECT_THAT(Refusal(Fixture(name)).ToString(), HasSubstr("--adopt")) << name;
  }
  EXPECT_TRUE(Refusal(Fixture("single")).ok());
}

TEST(Format, AnyFlippedByteOrTruncationStopsTheStart) {
  const FakeDisk::Files good = Fixture();
  for (const auto& [name, bytes] : good) {
    for (size_t at = 0; at < bytes.size(); at += 1 + bytes.size() / 300) {
      FakeDisk::Files files = good;
      files[name][at] ^= 0x10;
      EXPECT_FALSE(Refusal(files).ok()) << name << " flipped at " << at;
      files[name].resize(at);
      EXPECT_THAT(Refusal(files).ToString(), HasSubstr(name + " is damaged")) << "cut at " << at;
    }
    FakeDisk::Files files = good;
    files.erase(name);
    EXPECT_FALSE(Refusal(files).ok()) << "without " << name;
  }
}

TEST(Format, ATornLastRecordIsCutOff) {
  const FakeDisk::Files good = Fixture();
  for (const std::string& tail :
       {good.at(kLog).substr(0, 40), std::string(4096, '\0'), std::string("x")}) {
    FakeDisk::Files files = good;
    files[kLog] += tail;
    const auto disk = FakeDisk::With(files);
    EXPECT_EQ(Rig(disk).Count("devices"), "1,1,\n");
    EXPECT_EQ(disk->files(), good);
  }
}

TEST(Format, ANewerStoreIsRefused) {
  FakeDisk::Files files = Fixture();
  files["STORE"].replace(files["STORE"].find("format 1"), 8, "format 9");
  EXPECT_THAT(Refusal(files).ToString(), HasSubstr("newer than this release"));
}

}  // namespace
}  // namespace headcount::server
