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
  // Its own, but for files that have been renamed, as a log's rotation does. Such a file keeps the
  // producer that it had, and one that has taken its name gets a new one. For any threads.
  std::string NameFor(const input::File& file, const std::string& fingerprint);

  static std::string Shortened(std::string name);

 private:
  // Of the file that has this name now. Empty if there is none.
  const std::string& FingerprintOf(const std::string& name);

  const std::string id_;
  const input::Found& found_;
  const input::Options& options_;
  std::map<std::string, const input::File*> files_;  // By their own names.
  std::mutex mutex_;
  std::map<std::string, std::string> fingerprints_;  // Of some of those.
  std::map<std::string, std::string> inputs_;        // Of the producers, by name.
  std::multimap<std::string, std::string> counted_;  // The other way, less those that are taken.
};

}  // namespace headcount::command
