// The events in each window, by which changes judge what they would remove or leave out.
#pragma once

#include <map>

#include "engine/engine.h"

namespace headcount::server {

// By each window's start, for the windows that have cells. Without windows, the one key is 0.
using WindowEvents = std::map<int64_t, uint64_t>;

// In these windows, which are made of the sources'.
absl::StatusOr<WindowEvents> EventsByWindow(Engine& engine, const Side& side,
                                            std::shared_ptr<const Windows> windows);

}  // namespace headcount::server
