// What Arrow does for the reader.
#include <arrow/util/compression.h>

#include "input/arrow/columnar_file.h"
#include "input/arrow/objects.h"

namespace headcount::input {
namespace {

class ArrowDecompressor final : public Decompressor {
 public:
  explicit ArrowDecompressor(std::shared_ptr<arrow::util::Decompressor> stream)
      : stream_(std::move(stream)) {}

  absl::StatusOr<bool> Run(std::span<const char>& input, std::span<char>& output) override {
    const auto done =
        stream_->Decompress(std::ssize(input), reinterpret_cast<const uint8_t*>(input.data()),
                            std::ssize(output), reinterpret_cast<uint8_t*>(output.data()));
    if (!done.ok()) return absl::DataLossError(done.status().message());
    input = input.subspan(done->bytes_read);
    output = output.subspan(done->bytes_written);
    if (!stream_->IsFinished()) return false;
    if (const arrow::Status reset = stream_->Reset(); !reset.ok()) {
      return absl::InternalError(reset.message());
    }
    return true;
  }

 private:
  const std::shared_ptr<arrow::util::Decompressor> stream_;
};

class Module final : public ArrowModule {
 public:
  absl::StatusOr<std::unique_ptr<ColumnarFile>> OpenColumnar(const File& file,
                                                             const Layout& layout) const override {
    return OpenColumnarFile(file, layout);
  }

  absl::StatusOr<std::unique_ptr<Decompressor>> NewDecompressor(Codec codec) const override {
    const auto stream = [&]() -> arrow::Result<std::shared_ptr<arrow::util::Decompressor>> {
      ARROW_ASSIGN_OR_RAISE(const auto maker, arrow::util::Codec::Create(
                                                  codec == Codec::kZstd ? arrow::Compression::ZSTD
                                                                        : arrow::Compression::BZ2));
      return maker->MakeDecompressor();
    }();
    if (!stream.ok()) return absl::InternalError(stream.status().message());
    return std::make_unique<ArrowDecompressor>(*stream);
  }

  absl::StatusOr<Objects> FindObjects(const std::string& url) const override {
    return input::FindObjects(url);
  }
};

}  // namespace
}  // namespace headcount::input

const void* HeadcountModule() {
  static const headcount::input::Module module;
  return static_cast<const headcount::input::ArrowModule*>(&module);
}
