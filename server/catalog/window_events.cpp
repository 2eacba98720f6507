#include "server/catalog/windows.h"

#include "common/status.h"

namespace headcount::server {

namespace {

void AddEvents(const Fragment& fragment, WindowEvents& events) {
  const CellColumns columns = fragment.columns();
  for (size_t cell = 0; cell < fragment.cells; ++cell) {
    const int64_t start = fragment.windowed ? columns.key(cell, columns.key_words - 1) : 0;
    events[start] += columns.field(cell, kEvents);
  }
}

}  // namespace

absl::StatusOr<WindowEvents> EventsByWindow(Engine& engine, const Side& side, int64_t window) {
  ExtractQuery query;
  query.side = side;
  query.window_seconds = window;
  query.max_precision = kMinPrecision;  // The sketches are not wanted.
  WindowEvents events;
  HEADCOUNT_TRY(engine.Extract(query, [&](const Fragment& fragment) {
    AddEvents(fragment, events);
    return absl::OkStatus();
  }));
  return events;
}

}  // namespace headcount::server
