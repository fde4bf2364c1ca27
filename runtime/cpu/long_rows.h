// Scans and orders a row that may be long enough for threads to share.
#ifndef OPC_RUNTIME_CPU_LONG_ROWS_H
#define OPC_RUNTIME_CPU_LONG_ROWS_H

#include "runtime/cpu/pieces.h"
#include "runtime/rows/serial.h"

namespace opc::rt {

// As rows::orderRow; see order.inc.
void orderRow(const Task& task, int64_t* row, int64_t length, int64_t count, int64_t* spare);

// Scans the elements of a piece, and returns their total. Each is then combined with what lies `before` the piece, if
// anything does. Unless it `stores`, it only finds the total.
template <class Rule, class T>
using ScanPiece = typename Rule::State (*)(T* piece, int64_t length, const typename Rule::State* before, bool stores);

// One thread needs only one pass. Several first find the totals of all pieces that lie before the last one's share.
template <class Rule, bool Backward, class T>
__attribute__((noinline)) void scanInPieces(const Task& task, T* row, int64_t length, ScanPiece<Rule, T> scan) {
  using State = typename Rule::State;
  const int pieces = piecesOf(static_cast<double>(length));
  const int threads = threadsFor(task, pieces);
  const auto run = [&](int64_t piece, const State* before, bool stores) {
    const int64_t begin = shareStart(length, piece, pieces);
    const int64_t end = shareStart(length, piece + 1, pieces);
    return scan(row + (Backward ? length - end : begin), end - begin, before, stores);
  };
  State totals[kMostPieces];  // and then, each with all before it
  const int64_t known = shareStart(pieces, threads - 1, threads);
  inShares(task, threads, known, [&](int64_t, int64_t first, int64_t end) {
    for (int64_t piece = first; piece < end; ++piece) totals[piece] = run(piece, nullptr, false);
  });
  for (int64_t piece = 1; piece < known; ++piece) totals[piece] = Rule::combine(totals[piece - 1], totals[piece]);
  inShares(task, threads, pieces, [&](int64_t, int64_t first, int64_t end) {
    for (int64_t piece = first; piece < end; ++piece) {
      const State total = run(piece, piece == 0 ? nullptr : &totals[piece - 1], true);
      if (piece >= known) totals[piece] = piece == 0 ? total : Rule::combine(totals[piece - 1], total);
    }
  });
}

}  // namespace opc::rt

#endif
