// Adds up the outputs of a kernel over the batch.
//
// The batch is cut into leaves whose size depends only on the shapes. Each leaf has totals of its own, and totals are
// added pairwise up a fixed tree. Threads take whole subtrees, so their number changes no bit.
#include <cstring>

#include "runtime/cpu/run_tasks.h"
#include "runtime/cpu/sums.h"

namespace opc::rt {

template void addArray<float>(void*, void*, const Placement&, const void*);
template void addArray<double>(void*, void*, const Placement&, const void*);
template void storeTotal<float16, float>(void*, const Placement&, const void*);
template void storeTotal<bfloat16, float>(void*, const Placement&, const void*);
template void storeTotal<float, float>(void*, const Placement&, const void*);
template void storeTotal<double, double>(void*, const Placement&, const void*);

class Summation {
 public:
  Summation(const Launch& launch, const Plan& plan, int arguments, const Sum* sums, SumState* states, int sumCount,
            Operand* operands, TaskFunction function, TaskFunction across)
      : launch_(launch),
        plan_(plan),
        sums_(sums),
        states_(states),
        sumCount_(sumCount),
        operands_(operands),
        function_(function),
        across_(across) {
    for (int i = 0; i < plan.bufferCount; ++i) operands[i] = i < arguments ? launch.operands[i] : Operand{};
  }

  __attribute__((noinline)) bool run() {
    for (int axis = 0; axis < launch_.batchRank; ++axis) count_ *= launch_.batchSizes[axis];
    bool any = false;
    for (int i = 0; i < sumCount_; ++i) {
      if (count_ == 0) {
        finish(i, nullptr);
      } else {
        any |= describe(sums_[i], states_[i]);
      }
    }
    if (count_ == 0) return true;
    if (!any) {
      Launch whole = launch_;
      whole.operands = operands_;
      return execute(whole, plan_, function_, across_);
    }
    chooseTree();
    return withScratch(launch_, layOut(), [&](char* memory) { return runWith(memory); });
  }

 private:
  static constexpr int64_t kPieceBytes = 32 << 10;
  static constexpr int64_t kLongestRun = 128;  // of plain additions to one element
  static constexpr bool kFalse = false;
  static constexpr bool kTrue = true;
  static constexpr int64_t kZeros[Batch::kMaxRank] = {};

  bool isStored(const Sum& sum) const { return plan_.buffers[sum.wide].batched; }
  static bool isScattered(const Sum& sum) { return sum.excess != sum.output; }
  // Whether the kernel writes to a small buffer, a piece, which is then added to the leaf's totals.
  bool hasPieces(int i) const { return isStored(sums_[i]) || (states_[i].compensated && !isScattered(sums_[i])); }

  Placement outputPlacement(const Sum& sum) const {
    const Operand& output = launch_.operands[sum.output];
    const Buffer& buffer = plan_.buffers[sum.output];
    Placement placement;
    for (int axis = 0; axis < launch_.batchRank; ++axis) {
      if (output.batchStrides[axis] != 0) placement.append(launch_.batchSizes[axis], output.batchStrides[axis]);
    }
    for (int d = 0; d < buffer.rank; ++d) placement.append(buffer.shape[d], output.strides[d]);
    return placement;
  }

  void finish(int i, const void* total) const {
    void* output = launch_.operands[sums_[i].output].data;
    if (output != nullptr && output != total && !sums_[i].continues)
      sums_[i].store(output, outputPlacement(sums_[i]), total);
  }

  // Fills in the state, and returns whether the sum is active. A stride may wrap only if the batch is too large to run.
  bool describe(const Sum& sum, SumState& state) {
    const Operand output = launch_.operands[sum.output];
    const Buffer& buffer = plan_.buffers[sum.output];
    state.elements = 1;
    for (int d = buffer.rank - 1; d >= 0; state.elements *= buffer.shape[d--]) state.rowMajor[d] = state.elements;
    state.count = state.elements;
    auto whole = static_cast<uint64_t>(state.elements);
    bool shared = !isStored(sum) || (sum.narrow && sum.wide == sum.output);
    for (int axis = launch_.batchRank - 1; axis >= 0; --axis) {
      const bool own = output.batchStrides[axis] != 0;
      state.totalStrides[axis] = own ? state.count : 0;
      state.pieceStrides[axis] = static_cast<int64_t>(whole);
      if (own) state.count *= launch_.batchSizes[axis];
      whole *= static_cast<uint64_t>(launch_.batchSizes[axis]);
      shared = shared || (!own && launch_.batchSizes[axis] > 1);
    }
    state.active = shared && output.data != nullptr && launch_.wanted.any(sum.serves);
    state.inPlace = state.active && !sum.narrow && outputPlacement(sum).isRowMajor();
    if (sum.wide != sum.output) {
      operands_[sum.flag] = {const_cast<bool*>(state.active ? &kTrue : &kFalse), kZeros, kZeros};
      operands_[state.active ? sum.output : sum.wide] = {nullptr, state.pieceStrides, state.rowMajor};
    }
    if (isScattered(sum)) operands_[sum.excess] = {nullptr, kZeros, state.rowMajor};
    return state.active;
  }

  // Chooses how many batch elements a leaf has. Few are more accurate, since a leaf adds them one after another, but
  // there must be enough to pay for clearing its totals and adding them to the tree.
  void chooseTree() {
    constexpr double kLeafWork = 1 << 17;
    double elements = 0;
    // In a batch of scalars, neighbours are added in different lanes, so a leaf may be that many times as long.
    int64_t row = 1;
    for (int axis = launch_.batchRank - 1; axis >= 0 && row == 1; --axis) row = launch_.batchSizes[axis];
    double longest = kLongestRun * static_cast<double>(row < kSumBlock ? row : kSumBlock);
    for (int i = 0; i < sumCount_; ++i) {
      if (!states_[i].active) continue;
      elements += static_cast<double>(states_[i].count);
      if (!isStored(sums_[i]) || states_[i].elements > 1) longest = kLongestRun;
    }
    const double work = plan_.work + 1;
    double leaf = kLeafWork / work < 32 ? 32 : kLeafWork / work > longest ? longest : kLeafWork / work;
    if (leaf < 16 * elements / work) leaf = 16 * elements / work;
    // Tiles need many elements at once, and add those up before they add to a total.
    if (plan_.byGroups && leaf < kPanelTerms) leaf = longest = kPanelTerms;
    leaf_ = leaf < static_cast<double>(count_) ? static_cast<int64_t>(leaf) : count_;
    leaves_ = (count_ - 1) / leaf_ + 1;
    for (int i = 0; i < sumCount_; ++i) {
      SumState& state = states_[i];
      if (!state.active) continue;
      const bool longRuns =
          static_cast<double>(leaf_) > longest && count_ / (state.count / state.elements) > kLongestRun;
      state.compensated = longRuns || isScattered(sums_[i]);
    }

    const double worthwhile = work * static_cast<double>(count_) / kTaskWork;
    if (worthwhile >= 2 && leaves_ > 1) tasks_ = availableThreads(*launch_.context);
    if (worthwhile >= 2 && worthwhile < tasks_) tasks_ = static_cast<int>(worthwhile);
    if (plan_.turns > 0 && 4 * leaves_ <= tasks_) tasks_ = 1;  // the threads do better within each leaf
    const int wanted = (tasks_ & (tasks_ - 1)) == 0 ? tasks_ : 4 * tasks_;
    while (subtrees_ < wanted && 2 * subtrees_ <= leaves_) subtrees_ *= 2;
    if (subtrees_ < tasks_) tasks_ = subtrees_;
    for (int64_t most = (leaves_ - 1) / subtrees_; most > 0; most /= 2) ++depth_;
  }

  // Returns the bytes of the subtrees' totals and of every task's memory.
  double layOut() {
    constexpr double kTooMuch = static_cast<double>(SIZE_MAX / 256);
    double totals = 0;
    double stored = 0;
    for (int i = 0; i < sumCount_; ++i) {
      if (!states_[i].active) continue;
      totals += static_cast<double>(states_[i].count) * widthOf(i);
      if (isStored(sums_[i])) stored += static_cast<double>(states_[i].elements) * widthOf(i);
    }
    if (totals > kTooMuch) return __builtin_inf();
    piece_ =
        stored == 0 ? leaf_ : 1 + static_cast<int64_t>((plan_.byGroups ? roomOfGroup(plan_) : kPieceBytes) / stored);
    if (piece_ > leaf_) piece_ = leaf_;
    for (int i = 0; i < sumCount_; ++i) {
      if (states_[i].active && hasPieces(i) && !isStored(sums_[i]) && piece_ > kLongestRun) piece_ = kLongestRun;
    }
    streams_ = stored == 0 && movedBytes(plan_, count_) > kCacheBytes;
    taskBytes_ = inLines(sizeof(Outcome) + (sizeof(Buffer) + sizeof(Operand)) * static_cast<size_t>(plan_.bufferCount));
    for (int i = 0; i < sumCount_; ++i) {
      SumState& state = states_[i];
      if (!state.active) continue;
      state.totalOffset = totalBytes_;
      if (!state.inPlace || leaves_ > 1) totalBytes_ += inLines(static_cast<size_t>(state.count) * widthOf(i));
      state.pieceOffset = taskBytes_;
      if (hasPieces(i)) {
        taskBytes_ += inLines(static_cast<size_t>(state.elements * (isStored(sums_[i]) ? piece_ : 1)) * widthOf(i));
      }
      state.excessOffset = taskBytes_;
      if (state.compensated && (!sums_[i].continues || leaves_ > 1))
        taskBytes_ += inLines(static_cast<size_t>(state.count) * widthOf(i));
    }
    stackOffset_ = taskBytes_;
    taskBytes_ += totalBytes_ * static_cast<size_t>(depth_);
    return static_cast<double>(totalBytes_) * subtrees_ + static_cast<double>(taskBytes_) * tasks_;
  }

  int widthOf(int i) const { return plan_.buffers[sums_[i].wide].elementBytes; }
  char* totalsOf(int subtree) const { return memory_ + totalBytes_ * static_cast<size_t>(subtree); }
  // It has an Outcome, then the task's buffers, operands, pieces and stack of totals.
  char* memoryOf(int64_t task) const { return totalsOf(subtrees_) + taskBytes_ * static_cast<size_t>(task); }

  char* total(char* totals, int i) const {
    const bool last = totals == memory_ && states_[i].inPlace;
    return last ? static_cast<char*>(launch_.operands[sums_[i].output].data) : totals + states_[i].totalOffset;
  }

  // Only the first leaf adds to the output itself.
  bool continues(char* totals, int i) const { return totals == memory_ && sums_[i].continues; }

  char* excessOf(char* totals, int i, char* own) const {
    return continues(totals, i) ? total(totals, i) + states_[i].count * widthOf(i) : own + states_[i].excessOffset;
  }

  void addTotals(char* to, char* from) const {
    for (int i = 0; i < sumCount_; ++i) {
      if (!states_[i].active) continue;
      Placement placement;
      placement.append(states_[i].count, 1);
      sums_[i].add(total(to, i), nullptr, placement, total(from, i));
    }
  }

  bool runWith(char* memory) {
    memory_ = memory;
    if (!runTasks(launch_, tasks_, runShare, this, memoryOf(0), taskBytes_)) return false;
    for (int step = 1; step < subtrees_; step *= 2) {
      for (int subtree = 0; subtree < subtrees_; subtree += 2 * step)
        addTotals(totalsOf(subtree), totalsOf(subtree + step));
    }
    for (int i = 0; i < sumCount_; ++i) {
      if (states_[i].active) finish(i, total(memory_, i));
    }
    return true;
  }

  static void runShare(void* closure, int64_t task) {
    const auto& self = *static_cast<const Summation*>(closure);
    char* own = self.memoryOf(task);
    auto& outcome = *reinterpret_cast<Outcome*>(own);
    outcome.failed = outcome.fault.outOfMemory = false;
    const int64_t end = shareStart(self.subtrees_, task + 1, self.tasks_);
    for (int64_t subtree = shareStart(self.subtrees_, task, self.tasks_); subtree < end && !outcome.failed; ++subtree) {
      int64_t first = 0;
      int64_t last = self.leaves_;
      for (int bit = self.subtrees_ / 2; bit > 0; bit /= 2)
        ((subtree & bit) != 0 ? first : last) = first + (last - first) / 2;
      outcome.failed =
          !self.runTree(first, last, self.totalsOf(static_cast<int>(subtree)), own + self.stackOffset_, own);
    }
  }

  // Sets `totals` from the leaves `first` to below `last`.
  bool runTree(int64_t first, int64_t last, char* totals, char* stack, char* own) const {
    if (last - first > 1) {
      const int64_t middle = first + (last - first) / 2;
      if (!runTree(first, middle, totals, stack, own) || !runTree(middle, last, stack, stack + totalBytes_, own))
        return false;
      addTotals(totals, stack);
      return true;
    }
    for (int i = 0; i < sumCount_; ++i) {
      if (states_[i].active && !continues(totals, i))
        std::memset(total(totals, i), 0, static_cast<size_t>(states_[i].count) * widthOf(i));
    }
    const int64_t end = last == leaves_ ? count_ : last * leaf_;
    for (int64_t at = first * leaf_; at < end;) {
      const Box box(launch_, at, end - at < piece_ ? end - at : piece_);
      if (!runBox(box, totals, own)) return false;
      at += box.count;
    }
    return true;
  }

  bool runBox(const Box& box, char* totals, char* own) const {
    Plan plan = plan_;
    plan.buffers = reinterpret_cast<Buffer*>(own + sizeof(Outcome));
    auto* operands = reinterpret_cast<Operand*>(plan.buffers + plan.bufferCount);
    for (int i = 0; i < plan.bufferCount; ++i) {
      plan.buffers[i] = plan_.buffers[i];
      Operand& operand = operands[i] = operands_[i];
      if (!plan.buffers[i].batched) continue;
      if (operand.data != nullptr) {
        operand.data =
            static_cast<char*>(operand.data) + box.offsetIn(operand.batchStrides) * plan.buffers[i].elementBytes;
      }
      operand.batchStrides += box.axis;
    }
    for (int i = 0; i < sumCount_; ++i) {
      const SumState& state = states_[i];
      if (!state.active) continue;
      char* piece = own + state.pieceOffset;
      if (isStored(sums_[i])) {
        operands[sums_[i].wide] = {piece, state.pieceStrides + box.axis, state.rowMajor};
        continue;
      }
      if (hasPieces(i)) std::memset(piece, 0, static_cast<size_t>(state.elements) * widthOf(i));
      operands[sums_[i].wide] = {hasPieces(i) ? piece : total(totals, i), kZeros, state.rowMajor};
      if (isScattered(sums_[i])) operands[sums_[i].excess].data = excessOf(totals, i, own);
    }
    Launch launch{box.count == count_ || (plan.turns > 0 && tasks_ == 1) ? launch_.context : &kAlone,
                  launch_.batchRank - box.axis,
                  box.sizes + box.axis,
                  operands,
                  launch_.sizes,
                  launch_.attributes,
                  &reinterpret_cast<Outcome*>(own)->fault,
                  streams_};
    launch.first = box.first;
    launch.wanted = launch_.wanted;
    if (!execute(launch, plan, function_, across_)) return false;
    for (int i = 0; i < sumCount_; ++i) {
      const SumState& state = states_[i];
      if (!state.active || !hasPieces(i)) continue;
      Placement placement;
      for (int d = box.axis; d < launch_.batchRank && isStored(sums_[i]); ++d) {
        placement.append(box.sizes[d], state.totalStrides[d]);
      }
      placement.append(state.elements, 1);
      const int64_t offset = box.offsetIn(state.totalStrides) * widthOf(i);
      char* excess = state.compensated ? excessOf(totals, i, own) + offset : nullptr;
      sums_[i].add(total(totals, i) + offset, excess, placement, own + state.pieceOffset);
    }
    return true;
  }

  const Launch& launch_;
  const Plan& plan_;
  const Sum* sums_;
  SumState* states_;
  int sumCount_;
  Operand* operands_;
  TaskFunction function_;
  TaskFunction across_;

  int64_t count_ = 1;  // of batch elements
  int64_t leaf_ = 1;   // those in a leaf
  int64_t piece_ = 1;  // and in one launch of the kernel, at most
  int64_t leaves_ = 1;
  int subtrees_ = 1;
  int tasks_ = 1;
  int depth_ = 0;  // of a subtree
  bool streams_ = false;
  size_t totalBytes_ = 0;
  size_t taskBytes_ = 0;
  size_t stackOffset_ = 0;
  char* memory_ = nullptr;
};

bool executeSums(const Launch& launch, const Plan& plan, int arguments, const Sum* sums, SumState* states, int sumCount,
                 Operand* operands, TaskFunction function, TaskFunction across) {
  return Summation(launch, plan, arguments, sums, states, sumCount, operands, function, across).run();
}

}  // namespace opc::rt
