// Which producer stands for each file of a folder.
#pragma once

#include <map>
#include <mutex>

#include "client/command/ingest/run.h"

namespace headcount::command {

class FileProducers {
 public:
  // `id` is the run's. The other arguments must outlive it.
  FileProducers(std::string id, const input::Found& found, const input::Options& options)
      : id_(std::move(id)), found_(found), options_(options) {}

  // Learns what earlier runs have counted.
  absl::Status List(const client::Client& client, const std::string& counter);

  // ID/NAME, cut to the length that a server takes.
  std::string OwnName(const input::File& file) const;
  // Its own, unless it has the content that was counted under a name which now has none or other,
  // as after a log's rotation. For any threads.
  std::string NameFor(const input::File& file, const std::string& fingerprint);

  static std::string Shortened(std::string name);

 private:
  bool StillHolds(const std::string& name, const std::string& fingerprint) const;

  const std::string id_;
  const input::Found& found_;
  const input::Options& options_;
  std::map<std::string, const input::File*> files_;  // By their own names.
  std::mutex mutex_;
  std::multimap<std::string, std::string> counted_;  // Names by fingerprint.
};

}  // namespace headcount::command
