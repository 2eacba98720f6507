#include "input/fingerprint.h"

#include <memory>
#include <vector>

#include "common/parallel.h"
#include "common/status.h"
#include "xxhash.h"

namespace headcount::input {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;

std::string Hex(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

struct Stripe {
  size_t file;
  uint64_t offset;
  uint64_t bytes;
  std::string digest;
};

absl::StatusOr<std::string> DigestOf(const File& file, const Stripe& stripe,
                                     const Options& options) {
  HEADCOUNT_ASSIGN(const auto source, OpenStored(file, nullptr, stripe.offset));
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (XXH3_128bits_reset(state.get()) != XXH_OK) {
    return absl::ResourceExhaustedError("xxHash has no memory");
  }
  std::vector<char> buffer(std::min(kReadBytes, stripe.bytes));
  for (uint64_t left = stripe.bytes; left > 0;) {
    HEADCOUNT_TRY(options.CheckStop());
    HEADCOUNT_ASSIGN(const size_t bytes,
                     source->Read(std::span(buffer).first(std::min(left, buffer.size()))));
    XXH3_128bits_update(state.get(), buffer.data(), bytes);
    left -= bytes;
  }
  return Hex(XXH3_128bits_digest(state.get()));
}

}  // namespace

std::string Digest(std::string_view bytes) { return Hex(XXH3_128bits(bytes.data(), bytes.size())); }

absl::StatusOr<std::vector<std::string>> DigestsOf(std::span<const File> files,
                                                   const Options& options) {
  std::vector<std::string> digests(files.size());
  std::vector<Stripe> stripes;
  for (size_t i = 0; i < files.size(); ++i) {
    const File& file = files[i];
    if (file.content != nullptr) {
      HEADCOUNT_ASSIGN(digests[i], file.content->Version());
    }
    const uint64_t most = options.hashes_in_stripes ? kStripeBytes : file.size + 1;
    for (uint64_t at = 0; file.regular && digests[i].empty() && (at == 0 || at < file.size);
         at += most) {
      stripes.push_back({i, at, std::min(most, file.size - at)});
    }
  }
  HEADCOUNT_TRY(ForEachInParallel(stripes.size(), options.Threads(), [&](size_t i) {
    HEADCOUNT_ASSIGN(stripes[i].digest, DigestOf(files[stripes[i].file], stripes[i], options));
    return absl::OkStatus();
  }));
  for (const Stripe& stripe : stripes) digests[stripe.file] += stripe.digest;
  return digests;
}

Fingerprint::Fingerprint(const Options& options) {
  const auto dimensions =
      std::span(options.dimensions).first(options.dimensions.size() - options.added_dimensions);
  Add(fmt::format("{} {} {} {} {}", options.key_columns.size(), dimensions.size(),
                  static_cast<int>(options.key_type), options.value_decimals, options.skip_rows));
  for (const std::string& column : options.key_columns) Add(column);
  for (const Dimension& dimension : dimensions) {
    Add(fmt::format("{} {}", static_cast<int>(dimension.type), dimension.name));
  }
  for (const std::string* text : {&options.delimiter, &options.time_column, &options.value_column,
                                  &options.time_zone, &options.time_unit, &options.time_format}) {
    Add(*text);
  }
  // These enter only when they can change the rows. A double quote gives those of the default.
  if (options.quote == "none") Add("--quote none");
  for (const auto& [flag, texts] : {std::pair("--null ", options.nulls),
                                    {"--columns ", options.columns},
                                    {"--label ", options.labels},
                                    {"--set ", options.constants},
                                    {"--only ", options.only}}) {
    for (const std::string& text : texts) Add(flag + text);
  }
  for (const auto& [flag, text] : {std::pair("--key-else ", options.key_else),
                                   {"--comment ", options.comment},
                                   {"--escape ", options.escape}}) {
    if (!text.empty()) Add(flag + text);
  }
  if (options.round) Add("--round");
  if (options.decimal_comma) Add("--decimal-comma");
}

// Chaining keeps ("ab", "c") apart from ("a", "bc").
void Fingerprint::Add(std::string_view bytes) { text_ = Digest(text_ + Digest(bytes)); }

}  // namespace headcount::input
