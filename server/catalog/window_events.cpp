#include "server/catalog/window_events.h"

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

absl::StatusOr<WindowEvents> EventsByWindow(Engine& engine, const Side& side,
                                            std::shared_ptr<const Windows> windows) {
  ExtractQuery query;
  query.side = side;
  query.windows = std::move(windows);
  query.max_precision = kMinPrecision;  // The sketches are not wanted.
  WindowEvents events;
  HEADCOUNT_TRY(engine.Extract(query, [&](const Fragment& fragment) {
    AddEvents(fragment, events);
    return absl::OkStatus();
  }));
  return events;
}

}  // namespace headcount::server
