// Lets threads share a long loop of one batch element. pieces.inc does the work.
//
// The loop is cut into pieces by its length alone, and what they reduce to is merged in order, so no bit depends on who
// runs them. A task that has its launch to itself leads: at such a loop it starts helpers, and waits for them. A helper
// runs the same function from its start, skips every store and takes the leader's results until it comes to that loop,
// does its pieces, and returns. So the loop is compiled only once, in place, and a short one pays only for a test.
#ifndef OPC_RUNTIME_CPU_PIECES_H
#define OPC_RUNTIME_CPU_PIECES_H

#include "runtime/cpu/task.h"

namespace opc::rt {

inline constexpr int kMostPieces = 64;

inline int piecesOf(double elements) {
  if (elements < kShortestCut) return 1;
  return elements < kMostPieces * kShortestPiece ? static_cast<int>(elements / kShortestPiece) : kMostPieces;
}

// How many threads the task can put to work on so many pieces.
int threadsFor(const Task& task, int pieces);
// Calls function(closure, i) for each i below `count`, on as many threads.
void inThreads(const Task& task, int count, void (*function)(void* closure, int64_t i), void* closure);

// Calls share(i, begin, end) for `threads` even shares of `count` things.
template <class Share>
void inShares(const Task& task, int threads, int64_t count, const Share& share) {
  auto run = [&](int64_t i) { share(i, shareStart(count, i, threads), shareStart(count, i + 1, threads)); };
  inThreads(task, threads, [](void* closure, int64_t i) { (*static_cast<decltype(run)*>(closure))(i); }, &run);
}

void startPieces(Task& task, int number, int64_t element, int64_t begin, int64_t end, int64_t aligned, int granule,
                 double inner) __attribute__((cold));

// Adds the outcomes of a later piece to the totals.
using Merge = void (*)(Kept* totals, const Kept* later);

// The outcomes of the last piece are `count` of the task's, from `first` on. Returns whether there is another piece; if
// not, they become those of the whole loop.
bool nextPiece(Task& task, int first, int count, Merge merge) __attribute__((cold));

}  // namespace opc::rt

#endif
