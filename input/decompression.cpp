#include "input/decompression.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <vector>

#include "common/status.h"
#include "input/modules.h"

namespace headcount::input {
namespace {

constexpr size_t kCompressedBytes = size_t{64} << 10;

struct Signature {
  std::string_view start;  // ? is any byte.
  Codec codec;
  std::string_view name;

  bool MayStart(std::span<const char> bytes) const {
    const size_t length = std::min(bytes.size(), start.size());
    return std::ranges::equal(start.substr(0, length), bytes.first(length),
                              [](char wanted, char c) { return wanted == '?' || wanted == c; });
  }
};
// The second of zstd is the frame that pzstd puts first, and that of bzip2 is an empty stream.
constexpr Signature kSignatures[] = {{"\x1f\x8b", Codec::kGzip, "gzip"},
                                     {"\x28\xb5\x2f\xfd", Codec::kZstd, "zstd"},
                                     {"\x50\x2a\x4d\x18", Codec::kZstd, "zstd"},
                                     {"BZh?1AY&SY", Codec::kBzip2, "bzip2"},
                                     {"BZh?\x17\x72\x45\x38\x50\x90", Codec::kBzip2, "bzip2"}};

// Arrow could do this too, but takes longer to load than most gzip files take to read.
class Gunzip final : public Decompressor {
 public:
  Gunzip() { inflateInit2(&stream_, MAX_WBITS + 16); }
  ~Gunzip() override { inflateEnd(&stream_); }

  absl::StatusOr<bool> Run(std::span<const char>& input, std::span<char>& output) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int result = inflate(&stream_, Z_SYNC_FLUSH);
    input = input.last(stream_.avail_in);
    output = output.last(stream_.avail_out);
    if (result == Z_OK || result == Z_BUF_ERROR) return false;
    if (result != Z_STREAM_END) {
      return absl::DataLossError(stream_.msg != nullptr ? stream_.msg : zError(result));
    }
    inflateReset(&stream_);
    return true;
  }

 private:
  z_stream stream_{};
};

// It never waits to fill a buffer, which a slow pipe cannot do.
class TextSource final : public ByteSource {
 public:
  TextSource(const File& file, std::unique_ptr<ByteSource> stored)
      : file_(file), stored_(std::move(stored)), buffer_(kCompressedBytes) {}

  absl::Status Start() {
    for (const Signature& signature : kSignatures) {
      while (!ended_ && unread_.size() < signature.start.size() && signature.MayStart(unread_)) {
        HEADCOUNT_TRY(Fill());
      }
      if (unread_.size() < signature.start.size() || !signature.MayStart(unread_)) continue;
      codec_name_ = signature.name;
      if (signature.codec == Codec::kGzip) {
        decompressor_ = std::make_unique<Gunzip>();
      } else {
        HEADCOUNT_ASSIGN(const ArrowModule* arrow, ArrowModule::Load());
        HEADCOUNT_ASSIGN(decompressor_, arrow->NewDecompressor(signature.codec));
      }
      break;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    if (is_compressed()) return Decompress(buffer);
    if (unread_.empty() && !ended_) return stored_->Read(buffer);
    const size_t bytes = std::min(buffer.size(), unread_.size());
    std::ranges::copy(unread_.first(bytes), buffer.begin());
    unread_ = unread_.subspan(bytes);
    return bytes;
  }

  bool is_compressed() const override { return decompressor_ != nullptr; }

 private:
  // Adds to the unread input, which must be empty or at the start of the buffer.
  absl::Status Fill() {
    HEADCOUNT_ASSIGN(const size_t bytes, stored_->Read(std::span(buffer_).subspan(unread_.size())));
    unread_ = std::span(buffer_).first(unread_.size() + bytes);
    ended_ = bytes == 0;
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> Decompress(std::span<char> buffer) {
    for (std::span<char> room = buffer;;) {
      // Joined streams are one file. Tapes and block devices pad it with zeros.
      while (is_between_streams_ && !unread_.empty() && unread_[0] == 0) {
        unread_ = unread_.subspan(1);
      }
      if (!is_between_streams_ || !unread_.empty()) {
        const absl::StatusOr<bool> has_ended = decompressor_->Run(unread_, room);
        if (!has_ended.ok()) return Damaged(has_ended.status().message());
        is_between_streams_ = *has_ended;
      }
      if (room.size() < buffer.size()) return buffer.size() - room.size();
      if (!unread_.empty()) continue;
      HEADCOUNT_TRY(Fill());
      if (ended_ && !is_between_streams_) return Damaged("it ends too soon");
      if (ended_) return 0;
    }
  }

  absl::Status Damaged(std::string_view reason) const {
    return Error(absl::StatusCode::kDataLoss, "{} is a damaged {} file: {}", file_.name,
                 codec_name_, reason);
  }

  const File& file_;
  std::unique_ptr<ByteSource> stored_;
  std::vector<char> buffer_;
  std::span<const char> unread_;
  std::unique_ptr<Decompressor> decompressor_;
  std::string_view codec_name_;
  bool is_between_streams_ = true;
  bool ended_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ByteSource>> OpenText(const File& file, const Heartbeat& heartbeat) {
  HEADCOUNT_ASSIGN(auto stored, OpenStored(file, heartbeat));
  auto text = std::make_unique<TextSource>(file, std::move(stored));
  HEADCOUNT_TRY(text->Start());
  return text;
}

}  // namespace headcount::input
