// Runs the rounds of an op with lists of tensors on a GPU.
#ifndef OPC_RUNTIME_CUDA_ROUNDS_H
#define OPC_RUNTIME_CUDA_ROUNDS_H

#include "runtime/call/rounds.h"
#include "runtime/cuda/gathering.h"

namespace opc::rt::cuda {

// Each call has launches of its own, and gives back its scratch before the next.
inline bool runInTurn(const Rounds& rounds, const Round& round, const Rounds::Calls& calls) {
  Recycler recycler(*rounds.call().context, rounds.call().device);
  for (int64_t item = 0; item < calls.count; ++item) {
    calls.launches[item].context = &recycler.context();
    if (!round.run(calls.launches[item])) return rounds.blame(item);
  }
  return true;
}

inline bool runRound(Rounds& rounds, int number, Module& module) {
  const Rounds::Calls calls = rounds.callsOf(number);
  if (rounds[number].list < 0) return rounds[number].run(calls.launches[0]);
  if (rounds[number].adds()) return runInTurn(rounds, rounds[number], calls);
  Gathering gathering(rounds.call(), module, static_cast<size_t>(calls.count));
  for (int64_t item = 0; item < calls.count; ++item) {
    calls.launches[item].gathering = &gathering;
    gathering.enter(static_cast<size_t>(item));
    if (!rounds[number].run(calls.launches[item])) return rounds.blame(item);
  }
  gathering.flush();
  return gathering.queue().finish() || rounds.blame(static_cast<int64_t>(gathering.queue().failedRecord()));
}

inline bool runRounds(Rounds& rounds, Module& module) {
  if (!rounds.prepare(/*compensates=*/false)) return false;
  Scratch scratch(*rounds.call().context, rounds.call().device);
  // Kernels take null data to mean an absent input.
  rounds.place(rounds.bytes() > 0 ? scratch.take(rounds.bytes()) : static_cast<void*>(&scratch));
  for (int number = 0; number < rounds.size(); ++number) {
    if (!runRound(rounds, number, module)) return false;
  }
  return true;
}

}  // namespace opc::rt::cuda

#endif
