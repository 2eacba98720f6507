// The web workload: thirty days of visits in time order, by site, country and hour.
//
// Of n events, 57% draw their user from the first n/64 and the rest from n/4. The site is Zipf over
// 100,000, and the country Zipf over 200 and fixed for a user. bench/web_peers.py makes the same.
#pragma once

#include "bench/streams.h"

namespace headcount::suite {

inline constexpr int kWebDays = 30;
inline constexpr int64_t kSmallSite = 5000;

struct WebStream {
  Stream stream;
  // The exact numbers of users.
  uint64_t users = 0;
  uint64_t users_of_first_day = 0;
  uint64_t users_of_first_week = 0;
  uint64_t users_of_top_site = 0;
  uint64_t events_of_small_site = 0;
};

// A value is uniform below 10,000.
WebStream MakeWebStream(size_t events, bool has_values);

// New int keys, each with one of about 0.13 URLs an event, of 30 bytes.
Stream UrlStream(size_t events, uint64_t& urls);

}  // namespace headcount::suite
