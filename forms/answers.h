// The commands that the HTTP API has too: each asks what its arguments say, and writes the rows.
#pragma once

#include "forms/arguments.h"
#include "forms/output.h"
#include "headcount/v1/headcount.pb.h"

namespace headcount::forms {

// A server, over the network or within the process.
class Api {
 public:
  template <typename Response>
  using Take = std::function<absl::Status(const Response&)>;

  virtual ~Api() = default;

  virtual absl::StatusOr<v1::ListCountersResponse> List() = 0;
  virtual absl::StatusOr<v1::Counter> Describe(const std::string& counter, bool details) = 0;
  virtual absl::StatusOr<v1::Counter> Create(const v1::CreateCounterRequest& request) = 0;
  virtual absl::Status Count(const v1::CountRequest& request,
                             const Take<v1::CountResponse>& take) = 0;
  virtual absl::Status Overlap(const v1::OverlapRequest& request,
                               const Take<v1::OverlapResponse>& take) = 0;
  virtual absl::Status Cohorts(const v1::CohortsRequest& request,
                               const Take<v1::CohortsResponse>& take) = 0;
  virtual absl::Status Export(const v1::ExportRequest& request,
                              const Take<v1::ExportResponse>& take) = 0;
  virtual absl::StatusOr<v1::DistributionResponse> Distribution(
      const v1::DistributionRequest& request) = 0;
};

struct Context {
  const Arguments& arguments;
  Output& output;
  Api& api;
  std::function<void(std::string_view)> say;  // A remark beside the answer.
};

// describe.cpp
absl::Status List(const Context& context);
absl::Status Create(const Context& context);
absl::Status Describe(const Context& context);
Row CounterRow(const v1::Counter& counter);

// queries.cpp
absl::Status Count(const Context& context);
absl::Status Overlap(const Context& context);
absl::Status Distribution(const Context& context);
absl::Status Export(const Context& context);
Field EstimateField(std::string_view name, const v1::Estimate& estimate);

// cohorts.cpp
absl::Status Cohorts(const Context& context);

}  // namespace headcount::forms
