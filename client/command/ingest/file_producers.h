// Which producer stands for each file of a folder.
//
// A file has its own, ID/NAME, unless files have been renamed, as a log's rotation does. A renamed
// file keeps the producer that it had, and those that take its name get ID/NAME/#00000001 and so
// on. That can be told only once every file's fingerprint is known, so such files are put off.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "client/client.h"
#include "common/limits.h"
#include "input/folder.h"

namespace headcount::command {

class FileProducers {
 public:
  // `id` is the run's.
  explicit FileProducers(std::string id) : id_(std::move(id)) {}

  // Learns what earlier runs have counted in this part of the folder.
  absl::Status List(const client::Client& client, const std::string& counter,
                    const std::string& part);

  // ID/NAME, cut to the length that a server takes.
  std::string OwnName(const input::File& file) const;
  // Nothing if the file is put off. For any threads.
  std::optional<std::string> NameFor(const input::File& file, const std::string& fingerprint);
  // Once every file has been asked about. None is put off after it.
  void EndFirstPass();

  static std::string Shortened(std::string name, size_t most_bytes = kMaxProducerBytes);

 private:
  // Of the files that have had a name.
  struct Succession {
    std::string last;  // The producer of the latest. Empty if there was none.
    std::string next;
  };
  Succession SuccessionOf(const std::string& own) const;

  const std::string id_;
  std::map<std::string, std::string> inputs_;  // Of the producers, by name.

  std::mutex mutex_;
  // The other way. After the first pass, only those that no file has claimed.
  std::multimap<std::string, std::string> producers_;
  std::set<std::string> unchanged_;  // The producers whose own files are as they were.
  std::set<std::string> put_off_;    // Fingerprints.
  bool is_first_pass_ = true;
};

}  // namespace headcount::command
