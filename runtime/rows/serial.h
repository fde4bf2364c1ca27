// Scans and orders one row in one thread, of a CPU or of a GPU. A Word is an int64, which the two spell differently.
#ifndef OPC_RUNTIME_ROWS_SERIAL_H
#define OPC_RUNTIME_ROWS_SERIAL_H

#include "runtime/rows/rules.h"

namespace opc::rows {

// The row is not empty.
template <class Rule, bool Backward, class T>
OPC_ROWS void scanRow(T* row, long long length) {
  auto state = Rule::of(row[Backward ? length - 1 : 0]);
  for (long long done = 1; done < length; ++done) {
    T& element = row[Backward ? length - 1 - done : done];
    state = Rule::combine(state, Rule::of(element));
    element = Rule::result(state);
  }
}

struct Entry {
  long long key;
  long long position;
};

OPC_ROWS void sortByInsertion(Entry* entries, long long count) {
  for (long long done = 1; done < count; ++done) {
    const Entry next = entries[done];
    long long at = done;
    for (; at > 0 && next.key < entries[at - 1].key; --at) entries[at] = entries[at - 1];
    entries[at] = next;
  }
}

// A radix sort of each key's distance from the least, so that narrow keys take few passes. Each pass moves the entries
// to the `other` array, and swaps the two.
OPC_ROWS void sortByBytes(Entry*& entries, Entry*& other, long long count) {
  using Unsigned = unsigned long long;
  constexpr int kDigits = 256;
  long long least = entries[0].key;
  long long greatest = least;
  for (long long i = 1; i < count; ++i) {
    least = entries[i].key < least ? entries[i].key : least;
    greatest = entries[i].key > greatest ? entries[i].key : greatest;
  }
  const auto distance = [least](long long key) { return static_cast<Unsigned>(key) - static_cast<Unsigned>(least); };
  for (int shift = 0; shift < 64 && distance(greatest) >> shift != 0; shift += 8) {
    Entry* const from = entries;
    Entry* const to = other;
    long long next[kDigits] = {};
    for (long long i = 0; i < count; ++i) ++next[(distance(from[i].key) >> shift) % kDigits];
    long long total = 0;
    for (long long& start : next) {
      total += start;
      start = total - start;
    }
    for (long long i = 0; i < count; ++i) to[next[(distance(from[i].key) >> shift) % kDigits]++] = from[i];
    entries = to;
    other = from;
  }
}

// Replaces the first `count` keys by the positions of the least, equal ones in their order. It needs
// 0 < count <= length, and 8 * count `spare` words.
// It gathers twice that many candidates, keeps the better half, and goes on with the keys that beat the last of those.
template <class Word>
OPC_ROWS void orderRow(Word* row, long long length, long long count, Word* spare) {
  constexpr long long kMostInserted = 48;
  const long long room = length - count < count ? length : 2 * count;
  auto* entries = reinterpret_cast<Entry*>(spare);
  Entry* other = entries + room;
  long long next = 0;
  for (; next < room; ++next) entries[next] = {row[next], next};
  for (long long held = room;;) {
    held <= kMostInserted ? sortByInsertion(entries, held) : sortByBytes(entries, other, held);
    if (next == length) break;
    const long long bound = entries[count - 1].key;
    for (held = count; next < length && held < room; ++next) {
      const long long key = row[next];
      entries[held] = {key, next};
      held += key < bound ? 1 : 0;
    }
  }
  for (long long i = 0; i < count; ++i) row[i] = entries[i].position;
}

}  // namespace opc::rows

#endif
