#include "input/arrow/columnar_file.h"

#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <set>

#include "common/status.h"
#include "input/arrow/fields.h"
#include "input/arrow/objects.h"

namespace headcount::input {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
// Gives null after the last.
using Batches = std::function<arrow::Result<Batch>()>;

constexpr int64_t kBatchRows = 8192;
constexpr int64_t kBufferBytes = int64_t{1} << 20;

class BatchRows final : public RowSource {
 public:
  BatchRows(const File& file, const Layout& layout, std::span<const FieldPath> paths,
            Batches batches, uint64_t rows_before)
      : RowSource(layout),
        file_(file),
        paths_(paths),
        batches_(std::move(batches)),
        rows_before_(rows_before) {
    for (size_t field = 0; field < paths.size(); ++field) {
      if (paths[field].is_native) row_.natives |= uint64_t{1} << field;
    }
  }

  Where where() const override { return {"row", rows_before_ + next_, rows_before_ + next_}; }

 private:
  bool Has(size_t field) const override { return !paths_[field].steps.empty(); }

  bool Advance() override {
    while (next_ == rows_) {
      if (!NextBatch()) return false;
    }
    for (const auto& [field, read] : readers_) row_.fields[field] = read(next_);
    if (needs_checks_) CheckTexts();
    ++next_;
    return true;
  }

  void CheckTexts() {
    row_.fault.reset();
    for (const auto& [field, read] : readers_) {
      std::string_view& text = row_.fields[field];
      if (!paths_[field].is_native && layout_.IsGivenNull(text)) text = {};
      if (!paths_[field].has_floats_as_text || text.empty()) continue;
      row_.fault = {layout_.wanted[field],
                    "it has floats, which have no one spelling as a string key or label; write it "
                    "as integers or text",
                    /*has_other_fields=*/true};
    }
  }

  bool NextBatch() {
    rows_before_ += std::exchange(rows_, 0);
    next_ = 0;
    readers_.clear();
    const arrow::Status read = batches_().Value(&batch_);
    if (!read.ok()) status_ = Unreadable(file_.name, read);
    if (!read.ok() || batch_ == nullptr) return false;
    rows_ = batch_->num_rows();
    for (size_t field = 0; field < paths_.size(); ++field) {
      if (Has(field)) readers_.emplace_back(field, ReaderOf(*batch_, paths_[field]));
    }
    return true;
  }

  const File& file_;
  const std::span<const FieldPath> paths_;
  const bool needs_checks_ =
      !layout_.nulls.empty() || std::ranges::any_of(paths_, &FieldPath::has_floats_as_text);
  const Batches batches_;
  Batch batch_;
  std::vector<std::pair<size_t, FieldReader>> readers_;
  uint64_t rows_before_;  // The batch, in the file.
  int64_t rows_ = 0;
  int64_t next_ = 0;
};

class ArrowBackedFile : public ColumnarFile {
 public:
  ArrowBackedFile(const File& file, const Layout& layout) : file_(file), layout_(layout) {}

  absl::Status Prepare() {
    const auto schema = ReadSchema();
    if (!schema.ok()) return Unreadable(file_.name, schema.status());
    HEADCOUNT_ASSIGN(paths_, FindFields(**schema, layout_, file_.name));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<RowSource>> Open(size_t first_part, size_t end_part) const final {
    const Batches none = [] { return Batch(); };
    const arrow::Result<Batches> batches =
        first_part == end_part ? none : Read(first_part, end_part);
    if (!batches.ok()) return Unreadable(file_.name, batches.status());
    return std::make_unique<BatchRows>(file_, layout_, paths_, *batches, rows_before_[first_part]);
  }

  size_t parts() const final { return rows_before_.size() - 1; }

 protected:
  // Also sets `rows_before_`.
  virtual arrow::Result<std::shared_ptr<arrow::Schema>> ReadSchema() = 0;
  virtual arrow::Result<Batches> Read(size_t first_part, size_t end_part) const = 0;

  const File& file_;
  const Layout& layout_;
  std::vector<FieldPath> paths_;
  std::vector<uint64_t> rows_before_ = {0};  // Each part, and one more.
};

// The columns that are needed to follow the steps from this field.
void AddLeaves(const parquet::arrow::SchemaField& field, std::span<const Step> steps,
               std::set<int>& leaves) {
  if (field.is_leaf()) leaves.insert(field.column_index);
  const bool is_struct = !field.is_leaf() && field.field->type()->id() == arrow::Type::STRUCT;
  const bool takes_all = steps.empty() || field.field->type()->id() == arrow::Type::MAP;
  for (const parquet::arrow::SchemaField& child : field.children) {
    if (takes_all) {
      AddLeaves(child, {}, leaves);
    } else if (!is_struct || Step(child.field->name()) == steps.front()) {
      AddLeaves(child, steps.subspan(1), leaves);
    }
  }
}

class ParquetFile final : public ArrowBackedFile {
 public:
  using ArrowBackedFile::ArrowBackedFile;

 private:
  arrow::Result<std::unique_ptr<parquet::arrow::FileReader>> NewReader() const {
    // From a bucket, a row group's columns come in a few large requests.
    const bool is_remote = file_.content != nullptr;
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    properties.set_buffer_size(kBufferBytes);
    if (!is_remote) properties.enable_buffered_stream();
    parquet::ArrowReaderProperties conversion(/*use_threads=*/false);
    conversion.set_pre_buffer(is_remote);
    conversion.set_batch_size(kBatchRows);
    conversion.set_arrow_extensions_enabled(true);
    conversion.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MILLI);

    ARROW_ASSIGN_OR_RAISE(const auto bytes, OpenForArrow(file_));
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(bytes, properties, metadata_));
    return builder.properties(conversion)->Build();
  }

  arrow::Result<std::shared_ptr<arrow::Schema>> ReadSchema() override {
    ARROW_ASSIGN_OR_RAISE(const auto reader, NewReader());
    metadata_ = reader->parquet_reader()->metadata();
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      rows_before_.push_back(rows_before_.back() + metadata_->RowGroup(group)->num_rows());
    }
    std::shared_ptr<arrow::Schema> schema;
    ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
    return schema;
  }

  // A row group at a time, so that no more is fetched ahead.
  arrow::Result<Batches> Read(size_t first_part, size_t end_part) const override {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr reader, NewReader());
    std::set<int> leaves;
    for (const FieldPath& path : paths_) {
      for (const auto& field : reader->manifest().schema_fields) {
        if (path.steps.empty() || Step(field.field->name()) != path.steps.front()) continue;
        AddLeaves(field, std::span(path.steps).subspan(1), leaves);
      }
    }
    return [reader, columns = std::vector(std::from_range, leaves), next = first_part, end_part,
            group = std::shared_ptr<arrow::RecordBatchReader>()] mutable -> arrow::Result<Batch> {
      Batch batch;
      try {
        if (group != nullptr) ARROW_RETURN_NOT_OK(group->ReadNext(&batch));
        for (; batch == nullptr && next < end_part; ++next) {
          ARROW_ASSIGN_OR_RAISE(group,
                                reader->GetRecordBatchReader({static_cast<int>(next)}, columns));
          ARROW_RETURN_NOT_OK(group->ReadNext(&batch));
        }
      } catch (const parquet::ParquetException& error) {
        return arrow::Status::IOError(error.what());
      }
      if (batch != nullptr) ARROW_RETURN_NOT_OK(batch->Validate());
      return batch;
    };
  }

  std::shared_ptr<parquet::FileMetaData> metadata_;
};

// It is one part, since only reading a batch tells how many rows it has.
class IpcFile final : public ArrowBackedFile {
 public:
  using ArrowBackedFile::ArrowBackedFile;

 private:
  arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> NewReader(
      std::vector<int> columns) const {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.included_fields = std::move(columns);
    ARROW_ASSIGN_OR_RAISE(const auto bytes, OpenForArrow(file_));
    ARROW_ASSIGN_OR_RAISE(const auto start, bytes->ReadAt(0, 6));
    if (std::string_view(*start) != "ARROW1") {
      ARROW_ASSIGN_OR_RAISE(const auto stream, arrow::io::RandomAccessFile::GetStream(
                                                   bytes, 0, static_cast<int64_t>(file_.size)));
      ARROW_ASSIGN_OR_RAISE(const auto reader,
                            arrow::ipc::RecordBatchStreamReader::Open(stream, options));
      auto batches = arrow::MakeFunctionIterator([reader, stream] -> arrow::Result<Batch> {
        ARROW_ASSIGN_OR_RAISE(Batch batch, reader->Next());
        ARROW_ASSIGN_OR_RAISE(const auto rest, stream->Read(batch == nullptr ? 1 : 0));
        if (rest->size() == 0) return batch;
        return arrow::Status::IOError(
            "more follows the end of its stream; keep each in a file of its own");
      });
      return arrow::RecordBatchReader::MakeFromIterator(std::move(batches), reader->schema());
    }
    ARROW_ASSIGN_OR_RAISE(const auto reader,
                          arrow::ipc::RecordBatchFileReader::Open(bytes, options));
    auto batches = arrow::MakeFunctionIterator([reader, next = 0] mutable -> arrow::Result<Batch> {
      return next < reader->num_record_batches() ? reader->ReadRecordBatch(next++) : Batch();
    });
    return arrow::RecordBatchReader::MakeFromIterator(std::move(batches), reader->schema());
  }

  arrow::Result<std::shared_ptr<arrow::Schema>> ReadSchema() override {
    ARROW_ASSIGN_OR_RAISE(const auto reader, NewReader({}));
    rows_before_.push_back(0);
    return schema_ = reader->schema();
  }

  arrow::Result<Batches> Read(size_t /*first_part*/, size_t /*end_part*/) const override {
    std::set<int> columns;
    for (const FieldPath& path : paths_) {
      if (path.steps.empty()) continue;
      columns.insert(schema_->GetFieldIndex(std::get<std::string>(path.steps.front())));
    }
    ARROW_ASSIGN_OR_RAISE(const auto reader, NewReader({std::from_range, columns}));
    return [reader] -> arrow::Result<Batch> {
      ARROW_ASSIGN_OR_RAISE(Batch batch, reader->Next());
      // The file's own offsets and indexes are used as they are.
      if (batch != nullptr) ARROW_RETURN_NOT_OK(batch->ValidateFull());
      return batch;
    };
  }

  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ColumnarFile>> OpenColumnarFile(const File& file,
                                                               const Layout& layout) {
  std::unique_ptr<ArrowBackedFile> opened;
  if (layout.format == Format::kParquet) {
    opened = std::make_unique<ParquetFile>(file, layout);
  } else {
    opened = std::make_unique<IpcFile>(file, layout);
  }
  HEADCOUNT_TRY(opened->Prepare());
  return opened;
}

}  // namespace headcount::input
