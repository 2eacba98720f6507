// The server as the shared commands ask it.
#pragma once

#include "client/command/commands.h"
#include "common/status.h"

namespace headcount::command {

class RemoteApi final : public Api {
 public:
  // As in Context.
  RemoteApi(client::Client prompt, client::Client patient)
      : prompt_(std::move(prompt)), patient_(std::move(patient)) {}

  absl::StatusOr<v1::ListCountersResponse> List() override { return prompt_.List(); }
  absl::StatusOr<v1::Counter> Describe(const std::string& counter, bool details) override {
    return prompt_.Describe(counter, details);
  }
  absl::StatusOr<v1::Counter> Create(const v1::CreateCounterRequest& request) override {
    HEADCOUNT_TRY(prompt_.Status().status());
    return patient_.Create(request);
  }
  absl::Status Count(const v1::CountRequest& request,
                     const Take<v1::CountResponse>& take) override {
    return prompt_.Count(request, take);
  }
  absl::Status Overlap(const v1::OverlapRequest& request,
                       const Take<v1::OverlapResponse>& take) override {
    return prompt_.Overlap(request, take);
  }
  absl::Status Cohorts(const v1::CohortsRequest& request,
                       const Take<v1::CohortsResponse>& take) override {
    return prompt_.Cohorts(request, take);
  }
  absl::Status Export(const v1::ExportRequest& request,
                      const Take<v1::ExportResponse>& take) override {
    return prompt_.Export(request, take);
  }
  absl::StatusOr<v1::DistributionResponse> Distribution(
      const v1::DistributionRequest& request) override {
    return prompt_.Distribution(request);
  }

 private:
  const client::Client prompt_;
  const client::Client patient_;
};

}  // namespace headcount::command
