// From what was typed to the API's requests.
#pragma once

#include "forms/arguments.h"
#include "headcount/v1/headcount.pb.h"

namespace headcount::forms {

absl::StatusOr<v1::CreateCounterRequest> CreateRequest(const Arguments& arguments);
absl::StatusOr<v1::AlterCounterRequest> AlterRequest(const Arguments& arguments);
absl::StatusOr<v1::CountRequest> CountRequest(const Arguments& arguments);
absl::StatusOr<v1::OverlapRequest> OverlapRequest(const Arguments& arguments);
absl::StatusOr<v1::CohortsRequest> CohortsRequest(const Arguments& arguments);
absl::StatusOr<v1::DistributionRequest> DistributionRequest(const Arguments& arguments);
absl::StatusOr<v1::ExportRequest> ExportRequest(const Arguments& arguments);
absl::StatusOr<v1::MergeRequest> MergeRequest(const Arguments& arguments);
absl::StatusOr<v1::ImportRequest> ImportRequest(const Arguments& arguments);
absl::StatusOr<v1::DeleteRequest> DeleteRequest(const Arguments& arguments);

// Gives the options the counter's shape, and checks that they suit it.
absl::Status FitToCounter(const v1::Schema& schema, input::Options& options);

}  // namespace headcount::forms
