// Orders a long row with several threads. The result is unique, so it does not matter how they share the work.
#include <cstring>
#include <memory>
#include <new>

#include "runtime/cpu/long_rows.h"

namespace opc::rt {

class Ordering {
 public:
  Ordering(const Task& task, int threads) : task_(task), threads_(threads) {}

  // As rows::orderRow.
  void run(int64_t* row, int64_t length, int64_t count, int64_t* spare) const {
    if (count <= length / (4 * int64_t{threads_}) && selectInShares(row, length, count)) return;
    const int64_t room = rows::roomFor(length, count);
    auto* entries = reinterpret_cast<Entry*>(spare);
    inShares(task_, threads_, room, [&](int64_t, int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) entries[i] = {row[i], i};
    });
    finish(row, count, rows::keepLeast(row, length, count, entries, [&](auto&... all) { sort(all...); }));
  }

 private:
  using Entry = rows::Entry;
  static constexpr int kDigits = 256;

  void finish(int64_t* row, int64_t count, const Entry* least) const {
    inShares(task_, count < kShortestCut ? 1 : threads_, count, [&](int64_t, int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) row[i] = least[i].position;
    });
  }

  // Each thread finds the least of its share, and the least of all are among those. False if there is no memory.
  bool selectInShares(int64_t* row, int64_t length, int64_t count) const {
    const int64_t candidates = threads_ * count;
    const std::unique_ptr<Entry[]> memory(new (std::nothrow) Entry[5 * static_cast<size_t>(candidates)]);
    if (memory == nullptr) return false;
    Entry* found = memory.get();
    Entry* other = found + candidates;
    inShares(task_, threads_, length, [&](int64_t share, int64_t begin, int64_t end) {
      Entry* const own = other + 4 * count * share;
      for (int64_t i = 0; i < 2 * count; ++i) own[i] = {row[begin + i], i};
      const Entry* least = rows::keepLeast(row + begin, end - begin, count, own, rows::SortAlone());
      for (int64_t i = 0; i < count; ++i) found[count * share + i] = {least[i].key, begin + least[i].position};
    });
    sort(found, other, candidates);
    finish(row, count, found);
    return true;
  }

  // As rows::sortByBytes. In each pass, a thread counts the digits of its share and then moves it.
  void sort(Entry*& entries, Entry*& other, long long count) const {
    struct Share {
      long long least;
      long long greatest;
      long long next[kDigits];
    };
    const std::unique_ptr<Share[]> shares(count < kShortestPiece ? nullptr : new (std::nothrow) Share[threads_]);
    if (shares == nullptr) return rows::SortAlone()(entries, other, count);
    inShares(task_, threads_, count, [&](int64_t share, int64_t begin, int64_t end) {
      rows::findRange(entries + begin, end - begin, shares[share].least, shares[share].greatest);
    });
    long long least = shares[0].least;
    long long greatest = shares[0].greatest;
    for (int i = 1; i < threads_; ++i) {
      least = shares[i].least < least ? shares[i].least : least;
      greatest = shares[i].greatest > greatest ? shares[i].greatest : greatest;
    }
    for (int shift = 0; shift < 64 && rows::distance(greatest, least) >> shift != 0; shift += 8) {
      Entry* const from = entries;
      Entry* const to = other;
      const auto digit = [=](int64_t i) { return (rows::distance(from[i].key, least) >> shift) % kDigits; };
      inShares(task_, threads_, count, [&](int64_t share, int64_t begin, int64_t end) {
        long long counts[kDigits] = {};
        for (int64_t i = begin; i < end; ++i) ++counts[digit(i)];
        std::memcpy(shares[share].next, counts, sizeof counts);
      });
      long long total = 0;
      for (int i = 0; i < kDigits * threads_; ++i) {
        long long& start = shares[i % threads_].next[i / threads_];
        total += start;
        start = total - start;
      }
      inShares(task_, threads_, count, [&](int64_t share, int64_t begin, int64_t end) {
        Share own = shares[share];
        for (int64_t i = begin; i < end; ++i) to[own.next[digit(i)]++] = from[i];
      });
      entries = to;
      other = from;
    }
  }

  const Task& task_;
  int threads_;
};

void orderRow(const Task& task, int64_t* row, int64_t length, int64_t count, int64_t* spare) {
  const int threads = length < kShortestCut ? 1 : threadsFor(task, piecesOf(static_cast<double>(length)));
  threads > 1 ? Ordering(task, threads).run(row, length, count, spare) : rows::orderRow(row, length, count, spare);
}

}  // namespace opc::rt
