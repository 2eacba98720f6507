// Threads that run one at a time, and change places only where they offer to. A seed decides who is
// next, so a run can be repeated.
#pragma once

#include <functional>
#include <random>
#include <semaphore>
#include <thread>
#include <vector>

namespace headcount::server {

class Turns {
 public:
  Turns(size_t count, std::mt19937_64& random) : actors_(count), random_(random) {}

  // Runs body(actor) for each, and returns when all have.
  void Run(const std::function<void(size_t)>& body) {
    std::vector<std::jthread> threads;
    for (size_t actor = 0; actor < actors_.size(); ++actor) {
      threads.emplace_back([&, actor] {
        actors_[actor].go.acquire();
        body(actor);
        actors_[actor].has_ended = true;
        if (Actor* next = Next()) next->go.release();
      });
    }
    Next()->go.release();
  }

  // Lets another run. With `stall`, the others have so many turns first, unless they end sooner.
  void Offer(size_t actor, uint64_t stall = 0) {
    actors_[actor].stalled_until = turn_ + stall;
    Actor* next = Next();
    if (next == &actors_[actor]) return;
    next->go.release();
    actors_[actor].go.acquire();
  }

 private:
  struct Actor {
    std::binary_semaphore go{0};
    uint64_t stalled_until = 0;
    bool has_ended = false;
  };

  Actor* Next() {
    ++turn_;
    Actor* best = nullptr;
    const size_t first = random_();
    for (size_t i = 0; i < actors_.size(); ++i) {
      Actor& actor = actors_[(first % actors_.size() + i) % actors_.size()];
      if (actor.has_ended) continue;
      if (actor.stalled_until <= turn_) return &actor;
      if (best == nullptr || actor.stalled_until < best->stalled_until) best = &actor;
    }
    return best;
  }

  std::vector<Actor> actors_;
  std::mt19937_64& random_;
  uint64_t turn_ = 0;
};

}  // namespace headcount::server
