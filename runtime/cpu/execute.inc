// Runs a launch: cuts it into tasks, finds their scratch memory, and reports the first fault in batch order.
#include "runtime/cpu/blocks.h"
#include "runtime/cpu/run_tasks.h"

namespace opc::rt {

// From Zen 3 on, AMD's own prefetcher keeps up with a single pass, and hints only get in its way: by a quarter for an
// argmax on Zen 4. On Zen 1 they gain a seventh.
inline bool followsStreamsItself() {
#if OPC_SIMD_X86
  return __builtin_cpu_is("amd") && !__builtin_cpu_is("amdfam17h");
#else
  return false;
#endif
}

class Execution {
 public:
  Execution(const Launch& launch, const Plan& plan, TaskFunction function)
      : division_{launch, plan, Batch(launch, plan), function}, traversal_(plan.traversal) {}

  bool run(TaskFunction across) {
    const int64_t count = division_.batch.count;
    if (count < 0) report(*division_.launch.fault, "the batch has too many elements");
    if (count <= 0) return count == 0;
    const double moved = movedBytes(division_.plan, count);
    division_.large = division_.launch.large || moved > kCacheBytes;
    division_.prefetches = division_.large && (division_.plan.revisitsRows || !followsStreamsItself());
    // Such a loop gains little from bypassing the cache, since its arithmetic hides the traffic.
    if (division_.large && division_.plan.work * static_cast<double>(count) > 3 * moved && loadsWaitForStores())
      division_.large = false;
    // Elements with no data are all alike, and there can be any number of them.
    if (moved == 0 && traversal_ != Traversal::InOrder) division_.batch.count = 1;
    if (across != nullptr && rowsAreShortOrStrided()) {
      traversal_ = Traversal::Runs;
      division_.function = across;
    }
    if (acrossBatch()) chooseRuns();
    if (division_.plan.byGroups) division_.longestRun = groupLength(division_.batch, division_.plan);
    chooseTasks();
    division_.alone = tasks_ == 1;
    return withScratch(division_.launch, layOutScratch(), [&](char* memory) { return runWith(memory); });
  }

 private:
  bool acrossBatch() const { return traversal_ == Traversal::Blocks || traversal_ == Traversal::Runs; }

  // x86 tells a load from an earlier store by the address within a page, so it waits for one that lies just ahead of it
  // there. One that bypasses the cache takes long. Arrays of one size, allocated in turn, often lie so.
  bool loadsWaitForStores() const {
    const Plan& plan = division_.plan;
    const auto address = [&](int i) { return reinterpret_cast<uintptr_t>(division_.launch.operands[i].data); };
    for (int output = 0; output < plan.bufferCount; ++output) {
      for (int input = 0; input < output && plan.buffers[output].role == Role::Output; ++input) {
        if (plan.buffers[input].role == Role::Input && (address(output) - address(input) - 1) % 4096 < 256) return true;
      }
    }
    return false;
  }

  // Whether vectors do better across the batch than along a row, as for x[1000, 3] or a transposed x. The longest row
  // decides. Each lane then needs its own temporaries, so those must be small.
  bool rowsAreShortOrStrided() const {
    constexpr int64_t kShortRow = 4;
    constexpr int64_t kFewestLanes = 8;
    constexpr double kLargestTemporary = 256 << 10;
    if (division_.batch.sizes[0] < kFewestLanes) return false;
    int64_t longest = 0;
    bool strided = false;
    for (int i = 0; i < division_.plan.bufferCount; ++i) {
      const Buffer& buffer = division_.plan.buffers[i];
      if (buffer.role == Role::Temporary && bytesOf(buffer) > kLargestTemporary) return false;
      if (!buffer.batched || buffer.rank == 0 || buffer.shape[0] <= longest) continue;
      const Operand& operand = division_.launch.operands[i];
      longest = buffer.shape[0];
      strided = operand.strides[0] != 1 && division_.batch.isContiguous(operand, 1);
    }
    return longest <= kShortRow || strided;
  }

  bool isCopied(int buffer) const {
    return traversal_ == Traversal::Blocks && division_.plan.buffers[buffer].batched &&
           needsCopy(division_, division_.launch.operands[buffer]);
  }

  // Whether to copy several short runs into one block, so that vectors stay full. x[1000, 3] + b[3] gains. Runs of some
  // hundreds gain only if no tensor must be copied anew for each block.
  bool runsAreWorthJoining() const {
    constexpr int64_t kShortRun = 48;
    const Batch& batch = division_.batch;
    if (batch.sizes[0] < kShortRun) return true;
    if (batch.sizes[0] >= kLongestJoinedRun || batch.count < 16 * kCopiedBlock) return false;
    for (int i = 0; i < division_.plan.bufferCount; ++i) {
      if (!division_.plan.buffers[i].batched) continue;
      const Operand& operand = division_.launch.operands[i];
      if (!batch.isContiguous(operand, batch.rank) && !repeatsOneRun(batch, operand)) return false;
    }
    return true;
  }

  void chooseRuns() {
    division_.joinsRuns = traversal_ == Traversal::Blocks && division_.batch.rank > 1 && runsAreWorthJoining();
    const int64_t unit = division_.joinsRuns ? kCopiedBlock : kMaxLanes;
    const double units = kTaskWork / 4 / (division_.plan.work * static_cast<double>(unit));
    division_.cutsRuns = true;
    division_.granule = unit * (1 + static_cast<int64_t>(units));
    division_.longestRun = division_.joinsRuns ? unit : division_.granule;
    for (int i = 0; i < division_.plan.bufferCount && !division_.joinsRuns; ++i) {
      if (isCopied(i)) division_.longestRun = kCopiedBlock;
    }
  }

  // Whether rows are so long that threads can share all their loops, and not only the divisible one.
  bool isBetterInPieces() const {
    const Plan& plan = division_.plan;
    if (!plan.hasPieces || plan.divisibleWork >= 0.9 * plan.work) return false;
    for (int i = 0; i < plan.bufferCount; ++i) {
      const Buffer& buffer = plan.buffers[i];
      if (buffer.rank > 0 && buffer.shape[buffer.rank - 1] >= kShortestCut) return true;
    }
    return false;
  }

  // All tasks go through each element or group together, unless the batch has enough for each to have its own.
  bool chooseTurns(bool isInOrder) {
    constexpr int64_t kShortGroup = 32;  // tiles would gain little from fewer
    const Plan& plan = division_.plan;
    if (plan.turns == 0 || (plan.byGroups && division_.batch.rank > 1)) return false;
    const int64_t length = plan.byGroups ? division_.longestRun : 1;
    const double worthwhile = plan.work * static_cast<double>(length) / kTaskWork;
    const int threads = availableThreads(*division_.launch.context);
    const int tasks = worthwhile < threads ? static_cast<int>(worthwhile) : threads;
    if (tasks < 2 || (!isInOrder && division_.batch.count >= tasks * (length < kShortGroup ? length : kShortGroup)))
      return false;
    tasks_ = division_.parts = tasks;
    division_.elementsInPart = length;
    division_.turn = 0;
    return true;
  }

  bool runInTurns() {
    division_.temporaries = memory_;
    for (int64_t first = 0; first < division_.batch.count; first += division_.elementsInPart, ++done_) {
      for (division_.turn = 0; division_.turn < division_.plan.turns; ++division_.turn) {
        if (!runTasks(division_.launch, tasks_, runShare, this, memory_, taskBytes_)) return false;
      }
    }
    return true;
  }

  void chooseTasks() {
    const Plan& plan = division_.plan;
    const int64_t count = division_.batch.count;
    const double worthwhile = plan.work * static_cast<double>(count) / kTaskWork;
    const bool isInOrder = traversal_ == Traversal::InOrder && count > 1;
    if (!(worthwhile >= 2) || chooseTurns(isInOrder) || isInOrder) return;
    tasks_ = availableThreads(*division_.launch.context);
    if (worthwhile < tasks_) tasks_ = static_cast<int>(worthwhile);
    if (2 * count <= tasks_ && isBetterInPieces()) {
      tasks_ = 1;
      return;
    }
    // With few batch elements, several tasks share each one's divisible loop. Each repeats the rest of the element's
    // work, so that loop must be at least half of it.
    if (count < tasks_ && !acrossBatch() && 2 * plan.divisibleWork >= plan.work)
      division_.parts = (tasks_ - 1) / static_cast<int>(count) + 1;
    units_ = count * division_.parts;
    granules_ = (units_ - 1) / division_.granule + 1;
    if (granules_ < tasks_) tasks_ = static_cast<int>(granules_);
  }

  // Returns the size of all tasks' memory.
  double layOutScratch() {
    constexpr double kTooMuch = static_cast<double>(SIZE_MAX / 4);
    if (tasks_ > 1) taskBytes_ = sizeof(Outcome);
    for (int i = 0; i < division_.plan.bufferCount; ++i) {
      Buffer& buffer = division_.plan.buffers[i];
      double bytes = bytesOf(buffer);
      if (isCopied(i)) {
        bytes *= static_cast<double>(kCopiedBlock + kFillStep + (division_.joinsRuns ? division_.batch.sizes[0] : 0));
      } else if (buffer.role == Role::Temporary) {
        bytes *= static_cast<double>(division_.plan.byGroups ? division_.longestRun : acrossBatch() ? kMaxLanes : 1);
      } else if (buffer.role != Role::Table) {
        continue;
      }
      if (bytes + static_cast<double>(taskBytes_) > kTooMuch) return __builtin_inf();
      buffer.offset = taskBytes_;
      taskBytes_ += inLines(static_cast<size_t>(bytes));
    }
    return static_cast<double>(taskBytes_) * tasks_;
  }

  __attribute__((noinline)) bool runWith(char* memory) {
    memory_ = memory;
    if (division_.turn >= 0) return runInTurns();
    if (tasks_ == 1) return runTask(0, division_.batch.count, scratchOf(0), *division_.launch.fault);
    return runTasks(division_.launch, tasks_, runShare, this, memory, taskBytes_);
  }

  char* scratchOf(int64_t task) const { return memory_ + taskBytes_ * static_cast<size_t>(task); }

  static void runShare(void* closure, int64_t task) {
    const auto& self = *static_cast<const Execution*>(closure);
    const Division& division = self.division_;
    const auto start = [&](int64_t number) {
      if (division.turn >= 0) return self.done_ * self.tasks_ + number;
      if (number == self.tasks_) return self.units_;
      return shareStart(self.granules_, number, self.tasks_) * division.granule;
    };
    auto& outcome = *reinterpret_cast<Outcome*>(self.scratchOf(task));
    outcome.failed = !self.runTask(start(task), start(task + 1), self.scratchOf(task), outcome.fault);
  }

  __attribute__((noinline)) bool runTask(int64_t begin, int64_t end, char* scratch, Fault& fault) const {
    Task task(division_, begin, end, scratch);
    const bool succeeded = runFunction(task);
    if (!succeeded) fault = task.fault();
    return succeeded;
  }

  Division division_;
  Traversal traversal_;
  int tasks_ = 1;
  int64_t units_ = 1;  // elements, or parts of them
  int64_t granules_ = 1;
  int64_t done_ = 0;  // in turns, the elements or groups that are finished
  char* memory_ = nullptr;
  size_t taskBytes_ = 0;
};

__attribute__((noinline)) bool execute(const Launch& launch, const Plan& plan, TaskFunction function,
                                       TaskFunction across) {
  return Execution(launch, plan, function).run(across);
}

}  // namespace opc::rt
