// Sends sketches as the engine makes them, so that an export need not fit in memory.
#include "common/status.h"
#include "engine/datasketches.h"
#include "server/convert.h"
#include "server/query/queries.h"
#include "server/query/scope.h"

namespace headcount::server {
namespace {

class Exporter {
 public:
  Exporter(const ExtractQuery& query, const QueryScope& scope, const Sink<v1::ExportResponse>& send)
      : query_(query), scope_(scope), send_(send) {
    *response_.mutable_info() = scope.Info();
  }

  absl::Status Take(const Fragment& fragment) {
    const auto start_of = [&](size_t cell) {
      return fragment.columns().key(cell, query_.by.size());
    };
    Timeline timeline;
    if (query_.stepping.every) {
      HEADCOUNT_ASSIGN(timeline, LayOut(query_.stepping, query_.side.selection.range,
                                        Span{start_of(0), start_of(fragment.cells - 1) + 1}, {}));
    }
    size_t step = 0;
    absl::Status status;
    fragment.ForEachCell([&](size_t i, const Cell& cell) {
      if (!status.ok()) return;
      while (query_.stepping.every && timeline.steps[step].end <= start_of(i)) ++step;
      v1::ExportResponse::Sketch& sketch = Add(cell.sketch, timeline, step);
      for (uint32_t d = 0; d < query_.by.size(); ++d) {
        SetLabel(fragment.LabelOf(i, d), *sketch.add_group());
      }
      bytes_ += sketch.ByteSizeLong() + 8;
      if (bytes_ < kMessageBytes) return;
      status = send_(response_, false);
      response_.Clear();
      bytes_ = 0;
    });
    return status;
  }

  absl::Status Finish() {
    if (!has_any_ && query_.by.empty() && !query_.stepping.every) Add({}, {}, 0);
    return send_(response_, true);
  }

 private:
  v1::ExportResponse::Sketch& Add(const Sketch& given, const Timeline& timeline, size_t step) {
    has_any_ = true;
    v1::ExportResponse::Sketch& sketch = *response_.add_sketches();
    sketch.set_sketch(ToDataSketch(given, scope_.schema().precision));
    scope_.Mark(sketch, timeline, step);
    if (query_.stepping.every) {
      sketch.mutable_start()->set_seconds(timeline.steps[step].start);
      sketch.mutable_end()->set_seconds(timeline.steps[step].end);
    }
    return sketch;
  }

  const ExtractQuery& query_;
  const QueryScope& scope_;
  const Sink<v1::ExportResponse>& send_;
  v1::ExportResponse response_;
  size_t bytes_ = 0;
  bool has_any_ = false;
};

}  // namespace

absl::Status RunExport(const Catalog& catalog, const v1::ExportRequest& request,
                       const Interrupted& interrupted, const Sink<v1::ExportResponse>& send) {
  ExtractQuery query;
  HEADCOUNT_ASSIGN(query.stepping,
                   ParseStepping(request.every(), request.time_zone(), request.selection()));
  QueryScope scope(catalog, request.by(), interrupted);
  HEADCOUNT_TRY(scope.AddSide(request.counters(), request.selection()));
  HEADCOUNT_TRY(scope.Prepare(query.stepping, query));
  Exporter exporter(query, scope, send);
  HEADCOUNT_TRY(catalog.engine().Extract(
      query, [&](const Fragment& fragment) { return exporter.Take(fragment); }));
  return exporter.Finish();
}

}  // namespace headcount::server
