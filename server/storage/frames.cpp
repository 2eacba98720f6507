#include "server/storage/frames.h"

#include <future>

#include "absl/strings/numbers.h"
#include "common/id.h"
#include "common/status.h"
#include "engine/bytes.h"

namespace headcount::server {
namespace {

constexpr size_t kHeaderBytes = 16;
constexpr std::string_view kStoreTitle = "headcount store, format ";

uint64_t WordAt(const char* bytes) { return Column::Load<uint64_t>(bytes, 0); }
void SetWord(char* bytes, uint64_t word) { std::memcpy(bytes, &word, 8); }

void Seal(Array<char>& frame) {
  SetWord(frame.data(), frame.size() - kHeaderBytes);
  SetWord(frame.data() + 8, Checksum({frame.data() + kHeaderBytes, frame.size() - kHeaderBytes}));
}

absl::StatusOr<Entry> DecodeBody(std::string_view body) {
  Entry entry;
  for (bool is_first = true; !body.empty(); is_first = false) {
    if (body.size() < 8 || WordAt(body.data()) > body.size() - 8) {
      return absl::DataLossError("a record's parts do not add up");
    }
    const std::string_view part = body.substr(8, WordAt(body.data()));
    body.remove_prefix(8 + part.size());
    if (is_first) {
      entry.record = part;
    } else {
      HEADCOUNT_ASSIGN(entry.fragments.emplace_back(), DecodeFragment(part));
    }
  }
  return entry;
}

struct Frame {
  uint64_t bytes = 0;  // 0 if there is no good frame here.
  Entry entry;
};

absl::StatusOr<Frame> ReadFrame(File& file, uint64_t offset, uint64_t size) {
  char header[kHeaderBytes];
  if (size - offset < kHeaderBytes) return Frame();
  HEADCOUNT_TRY(file.Read(offset, header));
  if (WordAt(header) > size - offset - kHeaderBytes) return Frame();
  Array<char> body(WordAt(header));
  HEADCOUNT_TRY(file.Read(offset + kHeaderBytes, body));
  if (Checksum({body.data(), body.size()}) != WordAt(header + 8)) return Frame();
  HEADCOUNT_ASSIGN(Entry entry, DecodeBody({body.data(), body.size()}));
  return Frame{kHeaderBytes + body.size(), std::move(entry)};
}

absl::StatusOr<std::string> ReadStart(File& file) {
  HEADCOUNT_ASSIGN(const uint64_t size, file.Size());
  std::string bytes(std::min<uint64_t>(size, 256), '\0');
  HEADCOUNT_TRY(file.Read(0, bytes));
  return bytes;
}

}  // namespace

std::string FileName(std::string_view prefix, uint64_t number) {
  return fmt::format("{}{:012}", prefix, number);
}

std::optional<uint64_t> FileNumber(std::string_view prefix, std::string_view name) {
  uint64_t number = 0;
  if (!name.starts_with(prefix) ||
      !absl::SimpleAtoi(std::string(name.substr(prefix.size())), &number) ||
      name != FileName(prefix, number)) {
    return std::nullopt;
  }
  return number;
}

size_t Entry::bytes() const {
  size_t bytes = record.size();
  for (const Fragment& fragment : fragments) bytes += fragment.bytes();
  return bytes;
}

Array<char> EncodeFrame(const Entry& entry) {
  Array<char> frame;
  frame.reserve(entry.bytes() + 4096);
  frame.resize(kHeaderBytes + 8);
  SetWord(frame.data() + kHeaderBytes, entry.record.size());
  frame.insert(frame.end(), entry.record.begin(), entry.record.end());
  for (const Fragment& fragment : entry.fragments) {
    const size_t start = frame.size() + 8;
    frame.resize(start);
    Encode(fragment, frame);
    SetWord(frame.data() + start - 8, frame.size() - start);
  }
  Seal(frame);
  return frame;
}

Array<char> EndFrame() {
  Array<char> frame(kHeaderBytes);
  Seal(frame);
  return frame;
}

absl::StatusOr<Scanned> ScanFrames(File& file, const EntrySink& take) {
  HEADCOUNT_ASSIGN(const uint64_t size, file.Size());
  Scanned scanned;
  HEADCOUNT_ASSIGN(Frame frame, ReadFrame(file, 0, size));
  while (frame.bytes > kHeaderBytes) {
    scanned.length += frame.bytes;
    ++scanned.entries;
    // After a large frame, the next is read while this one is applied.
    auto next = std::async(frame.bytes > 100'000 ? std::launch::async : std::launch::deferred,
                           ReadFrame, std::ref(file), scanned.length, size);
    HEADCOUNT_TRY(take(std::move(frame.entry)));
    HEADCOUNT_ASSIGN(frame, next.get());
  }
  scanned.is_complete = frame.bytes == kHeaderBytes;
  return scanned;
}

std::string EncodeStoreFile(StoreFile file) {
  const std::string text =
      fmt::format("{}{}\nid {}\n", kStoreTitle, file.format, IdText(file.store));
  return fmt::format("{}checksum {}\n", text, IdText(Checksum(text)));
}

absl::StatusOr<StoreFile> DecodeStoreFile(File& file) {
  HEADCOUNT_ASSIGN(const std::string text, ReadStart(file));
  const long format =
      text.starts_with(kStoreTitle) ? std::strtol(&text[kStoreTitle.size()], nullptr, 10) : 0;
  if (format > kStoreFormat) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "it has format {}, which is newer than this release's {}; use a later release",
                 format, kStoreFormat);
  }
  const size_t id = text.find("\nid ");
  const uint64_t store = id == std::string::npos ? 0 : std::strtoull(&text[id + 4], nullptr, 16);
  const StoreFile found{store, static_cast<int>(format)};
  if (text != EncodeStoreFile(found)) return Damaged(kStoreFile, "its checksum is wrong");
  return found;
}

std::string EncodeHead(const Head& head) {
  std::string bytes(24, '\0');
  SetWord(bytes.data(), head.number);
  SetWord(&bytes[8], head.length);
  SetWord(&bytes[16], Checksum({bytes.data(), 16}));
  return bytes;
}

absl::StatusOr<Head> DecodeHead(File& file) {
  HEADCOUNT_ASSIGN(const std::string bytes, ReadStart(file));
  const Head head = bytes.size() < 16 ? Head() : Head{WordAt(bytes.data()), WordAt(&bytes[8])};
  if (bytes != EncodeHead(head)) return Damaged(kHeadFile, "its checksum is wrong");
  return head;
}

absl::Status Damaged(std::string_view file, std::string_view how) {
  return Error(absl::StatusCode::kDataLoss,
               "{} is damaged: {}. Acknowledged data may be lost; restore a backup", file, how);
}

}  // namespace headcount::server
