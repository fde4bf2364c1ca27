// Runs the rounds of an op with lists of tensors. Threads share the call for a large tensor, and share out the small
// ones, unless all add to one sum.
#include "runtime/cpu/rounds.h"
#include "runtime/cpu/run_tasks.h"

namespace opc::rt {

class RoundExecution {
 public:
  RoundExecution(Rounds& rounds, int number)
      : rounds_(rounds), round_(rounds[number]), calls_(rounds.callsOf(number)) {}

  // The fault is that of the first tensor that has one.
  bool run() {
    double total = 0;
    for (int64_t i = 0; i < calls_.count; ++i) {
      total += calls_.bytes[i];
      if (isSmall(i)) smallBytes_ += calls_.bytes[i];
    }
    for (int64_t i = 0; i < calls_.count; ++i) calls_.launches[i].large = total > kCacheBytes;
    const opc_context& context = *rounds_.call().context;
    if (smallBytes_ >= 2 * kTaskBytes && !round_.adds()) tasks_ = availableThreads(context);
    if (tasks_ > 1 && smallBytes_ / kTaskBytes < tasks_) tasks_ = static_cast<int>(smallBytes_ / kTaskBytes);

    Failure first{calls_.count, {}};
    if (tasks_ > 1) {
      Arena arena;
      failures_ = arena.take<Failure>(static_cast<size_t>(tasks_));
      parallelFor(context, tasks_, runShare, this);
      for (int task = tasks_; task-- > 0;) {
        if (failures_[task].item < calls_.count) first = failures_[task];
      }
    }
    for (int64_t i = 0; i < first.item; ++i) {
      if (tasks_ > 1 && isSmall(i)) continue;
      if (!round_.run(calls_.launches[i])) return round_.list >= 0 && rounds_.blame(i);
    }
    if (first.item == calls_.count) return true;
    *rounds_.call().fault = first.fault;
    return rounds_.blame(first.item);
  }

 private:
  static constexpr double kTaskBytes = 1 << 19;
  static constexpr double kSmallBytes = 4 << 20;

  struct Failure {
    int64_t item;  // the count if there is none
    Fault fault;
  };

  bool isSmall(int64_t item) const { return calls_.count > 1 && calls_.bytes[item] < kSmallBytes; }

  // A task takes the small tensors that start in its share of their bytes.
  static void runShare(void* closure, int64_t task) {
    const auto& self = *static_cast<const RoundExecution*>(closure);
    Failure& failure = self.failures_[task];
    double before = 0;
    for (failure.item = 0; failure.item < self.calls_.count; ++failure.item) {
      if (!self.isSmall(failure.item)) continue;
      const auto owner = static_cast<int64_t>(before / (self.smallBytes_ + 1) * self.tasks_);
      before += self.calls_.bytes[failure.item];
      if (owner != task) continue;
      Launch launch = self.calls_.launches[failure.item];
      launch.context = &kAlone;
      launch.fault = &failure.fault;
      if (!self.round_.run(launch)) return;
    }
  }

  const Rounds& rounds_;
  const Round& round_;
  Rounds::Calls calls_;
  double smallBytes_ = 0;
  int tasks_ = 1;
  Failure* failures_ = nullptr;  // by task
};

bool runRounds(Rounds& rounds) {
  if (!rounds.prepare(/*compensates=*/true)) return false;
  return withScratch(rounds.call(), rounds.bytes(), [&](char* memory) {
    rounds.place(memory);
    rounds.clearRoundingErrors();
    for (int number = 0; number < rounds.size(); ++number) {
      if (!RoundExecution(rounds, number).run()) return false;
    }
    return true;
  });
}

}  // namespace opc::rt
