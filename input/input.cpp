#include "input/input.h"

#include "common/status.h"
#include "input/row_parser.h"

namespace headcount::input {

absl::Status Input::Prepare(const Options& options, const Mapping& mapping) {
  HEADCOUNT_ASSIGN(layout, ChooseLayout(options, mapping, file));
  if (!file.regular) return absl::OkStatus();
  if (layout.is_columnar()) {
    HEADCOUNT_ASSIGN(const ArrowModule* arrow, ArrowModule::Load());
    HEADCOUNT_ASSIGN(columnar, arrow->OpenColumnar(file, layout));
    HEADCOUNT_ASSIGN(const auto no_rows, columnar->Open(0, 0));
    NoteSeen(no_rows->Seen());
    has_rows = parts() > 0;
    return absl::OkStatus();
  }
  HEADCOUNT_ASSIGN(const auto parser,
                   OpenParser(file, layout, [&](uint64_t) { return options.CheckStop(); }));
  is_compressed = parser->lines().is_compressed();
  has_rows = parser->Next();
  NoteSeen(parser->Seen());
  if (options.may_lack_fields) return parser->status();
  for (bool has_more = has_rows; has_more && !parser->HasAllColumns();) has_more = parser->Next();
  HEADCOUNT_TRY(parser->status());
  NoteSeen(parser->Seen());
  return parser->CheckColumns(layout.wanted);
}

absl::StatusOr<std::unique_ptr<RowSource>> Input::Open(size_t first_part, size_t end_part,
                                                       const Heartbeat& heartbeat) const {
  if (columnar != nullptr) return columnar->Open(first_part, end_part);
  return OpenParser(file, layout, heartbeat);
}

}  // namespace headcount::input
