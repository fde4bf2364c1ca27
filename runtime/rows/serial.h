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

OPC_ROWS void findRange(const Entry* entries, long long count, long long& lowest, long long& highest) {
  long long least = entries[0].key;
  long long greatest = least;
  for (long long i = 1; i < count; ++i) {
    least = entries[i].key < least ? entries[i].key : least;
    greatest = entries[i].key > greatest ? entries[i].key : greatest;
  }
  lowest = least;
  highest = greatest;
}

OPC_ROWS unsigned long long distance(long long key, long long least) {
  return static_cast<unsigned long long>(key) - static_cast<unsigned long long>(least);
}

// A radix sort of each key's distance from the least, so that narrow keys take few passes. Each pass moves the entries
// to the `other` array, and swaps the two.
OPC_ROWS void sortByBytes(Entry*& entries, Entry*& other, long long count) {
  constexpr int kDigits = 256;
  long long least = 0;
  long long greatest = 0;
  findRange(entries, count, least, greatest);
  for (int shift = 0; shift < 64 && distance(greatest, least) >> shift != 0; shift += 8) {
    Entry* const from = entries;
    Entry* const to = other;
    long long next[kDigits] = {};
    for (long long i = 0; i < count; ++i) ++next[(distance(from[i].key, least) >> shift) % kDigits];
    long long total = 0;
    for (long long& start : next) {
      total += start;
      start = total - start;
    }
    for (long long i = 0; i < count; ++i) to[next[(distance(from[i].key, least) >> shift) % kDigits]++] = from[i];
    entries = to;
    other = from;
  }
}

struct SortAlone {
  OPC_ROWS void operator()(Entry*& entries, Entry*& other, long long count) const {
    constexpr long long kMostInserted = 48;
    count <= kMostInserted ? sortByInsertion(entries, count) : sortByBytes(entries, other, count);
  }
};

// How many candidates it takes to find the least `count` keys.
OPC_ROWS long long roomFor(long long length, long long count) { return length - count < count ? length : 2 * count; }

// Returns the least `count` of the row in order. The `entries` have its first candidates, and then as much room again.
// It keeps the better half of the candidates, and goes on with the keys that beat the last of those.
template <class Word, class Sort>
OPC_ROWS const Entry* keepLeast(const Word* row, long long length, long long count, Entry* entries, Sort sort) {
  const long long room = roomFor(length, count);
  Entry* other = entries + room;
  for (long long held = room, next = room;;) {
    sort(entries, other, held);
    if (next == length) return entries;
    const long long bound = entries[count - 1].key;
    for (held = count; next < length && held < room; ++next) {
      const long long key = row[next];
      entries[held] = {key, next};
      held += key < bound ? 1 : 0;
    }
  }
}

// Replaces the first `count` keys by the positions of the least, equal ones in their order. It needs
// 0 < count <= length, and 8 * count `spare` words.
template <class Word>
OPC_ROWS void orderRow(Word* row, long long length, long long count, Word* spare) {
  auto* const entries = reinterpret_cast<Entry*>(spare);
  for (long long i = 0; i < roomFor(length, count); ++i) entries[i] = {row[i], i};
  const Entry* const least = keepLeast(row, length, count, entries, SortAlone());
  for (long long i = 0; i < count; ++i) row[i] = least[i].position;
}

}  // namespace opc::rows

#endif
