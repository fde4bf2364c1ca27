// Takes a task through the pieces of a long loop: alone, as the leader, or as a helper.
#include <cstring>

#include "runtime/cpu/pieces.h"
#include "runtime/cpu/run_tasks.h"

namespace opc::rt {

struct Help {
  const Task& leader;
  int first;  // of its pieces
  int end;
  Kept* outcomes;  // of all pieces
};

class Cutter {
 public:
  Cutter(Task& task, int first, int count, Merge merge)
      : task_(task), cut_(task.cut), first_(first), count_(count), merge_(merge) {
    const int64_t granules = (cut_.whole.end - cut_.whole.aligned) / cut_.granule;
    pieces_ = piecesOf(cut_.elements);
    if (granules < pieces_) pieces_ = granules < 1 ? 1 : static_cast<int>(granules);
  }

  bool next() {
    if (!task_.leads()) return help(*task_.help);
    if (const int threads = cut_.done < 0 ? threadsFor(task_, pieces_) : 1; threads > 1) {
      lead(threads);
      return false;
    }
    // Without reductions, the pieces make no difference.
    if (count_ == 0) pieces_ = 1;
    if (cut_.done >= 0) add(cut_.done, task_.kept + first_);
    if (++cut_.done < pieces_) return take(cut_.done);
    copy(task_.kept + first_, cut_.totals);
    return false;
  }

 private:
  void copy(Kept* to, const Kept* from) const { std::memcpy(to, from, sizeof(Kept) * static_cast<size_t>(count_)); }

  void add(int piece, const Kept* outcomes) {
    piece == 0 ? copy(cut_.totals, outcomes) : merge_(cut_.totals, outcomes);
  }

  bool take(int piece) {
    const Range whole = cut_.whole;
    const auto start = [&](int number) {
      return whole.aligned + shareStart((whole.end - whole.aligned) / cut_.granule, number, pieces_) * cut_.granule;
    };
    cut_.begin = piece == 0 ? whole.begin : start(piece);
    cut_.end = piece + 1 == pieces_ ? whole.end : start(piece + 1);
    return true;
  }

  bool help(const Help& help) {
    if (cut_.number != help.leader.cut.number) {
      copy(task_.kept + first_, help.leader.kept + first_);
      return false;
    }
    if (cut_.done >= 0) copy(help.outcomes + ptrdiff_t{help.first + cut_.done} * count_, task_.kept + first_);
    if (help.first + ++cut_.done < help.end) return take(help.first + cut_.done);
    cut_.state = Cut::Helped;
    return false;
  }

  __attribute__((noinline)) void lead(int threads) {
    Kept outcomes[kMostPieces * kMostKeptOfLoop];
    Outcome ends[kMostPieces / 2];
    const int64_t position = task_.cursor().position() + cut_.element;
    inShares(task_, threads, pieces_, [&](int64_t i, int64_t first, int64_t end) {
      const Help help{task_, static_cast<int>(first), static_cast<int>(end), outcomes};
      Task helper(task_.division(), position, position + 1, task_.memory());
      helper.help = &help;
      ends[i].failed = !runFunction(helper);
      if (ends[i].failed) ends[i].fault = helper.fault();
    });
    for (int i = 0; i < threads; ++i) {
      if (!ends[i].failed) continue;
      task_.fault() = ends[i].fault;
      cut_.state = Cut::Failed;
      return;
    }
    for (int piece = 0; piece < pieces_; ++piece) add(piece, outcomes + ptrdiff_t{piece} * count_);
    copy(task_.kept + first_, cut_.totals);
  }

  Task& task_;
  Cut& cut_;
  int first_;
  int count_;
  Merge merge_;
  int pieces_;
};

int threadsFor(const Task& task, int pieces) {
  if (!task.division().alone || !task.leads() || pieces < 4) return 1;
  const int threads = availableThreads(*task.launch().context);
  return threads < pieces / 2 ? threads : pieces / 2;
}

void inThreads(const Task& task, int count, void (*function)(void* closure, int64_t i), void* closure) {
  count == 1 ? function(closure, 0) : parallelFor(*task.launch().context, count, function, closure);
}

void startPieces(Task& task, int number, int64_t element, int64_t begin, int64_t end, int64_t aligned, int granule,
                 double inner) {
  Cut& cut = task.cut;
  cut.number = number;
  cut.element = element;
  cut.whole = {begin, end, aligned};
  cut.granule = granule;
  cut.elements = static_cast<double>(end - begin) * inner;
  cut.done = -1;
  cut.state = Cut::Going;
}

bool nextPiece(Task& task, int first, int count, Merge merge) { return Cutter(task, first, count, merge).next(); }

}  // namespace opc::rt
