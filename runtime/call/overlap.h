// Whether tensors share memory. Two elements meet if a sum of strides, each taken a bounded number of times, hits a
// target; that is searched for exactly, largest stride first, which takes a few steps for any view made by slicing.
#ifndef OPC_RUNTIME_CALL_OVERLAP_H
#define OPC_RUNTIME_CALL_OVERLAP_H

#include <cstdlib>

#include "runtime/call/text.h"

namespace opc::rt {

inline uint64_t magnitude(int64_t number) {
  return number < 0 ? 0 - static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
}

class StrideSum {
 public:
  // The stride may be taken from 0 to `most` times.
  [[gnu::noinline]] void add(uint64_t stride, uint64_t most) {
    if (stride == 0 || most == 0) return;
    int at = 0;
    while (at < count_ && terms_[at].stride > stride) ++at;
    if (at < count_ && terms_[at].stride == stride) {
      terms_[at].most += most;
      return;
    }
    std::memmove(terms_ + at + 1, terms_ + at, static_cast<size_t>(count_++ - at) * sizeof(Term));
    terms_[at] = {stride, most, 0, 0};
  }

  // Whether some sum lies from target - slack to target. A search that takes too long says yes.
  bool reaches(uint64_t target, uint64_t slack) {
    terms_[count_] = {0, 0, slack, 0};
    for (int i = count_ - 1; i >= 0; --i) {
      terms_[i].reach = terms_[i + 1].reach + terms_[i].stride * terms_[i].most;
      terms_[i].divisor = greatestDivisor(terms_[i].stride, terms_[i + 1].divisor);
    }
    return search(0, target);
  }

 private:
  struct Term {
    uint64_t stride;
    uint64_t most;
    // Of this term and those after it: the largest sum with the slack, and what divides every sum.
    uint64_t reach;
    uint64_t divisor;
  };

  static uint64_t greatestDivisor(uint64_t a, uint64_t b) { return b == 0 ? a : greatestDivisor(b, a % b); }

  [[gnu::noinline]] bool search(int i, uint64_t target) {
    const Term& term = terms_[i];
    if (target > term.reach) return false;
    if (i == count_ || --steps_ < 0) return true;
    if (target % term.divisor > terms_[count_].reach) return false;
    const uint64_t rest = terms_[i + 1].reach;
    uint64_t times = target > rest ? (target - rest - 1) / term.stride + 1 : 0;
    for (; times <= term.most && times * term.stride <= target; ++times) {
      if (search(i + 1, target - times * term.stride)) return true;
    }
    return false;
  }

  Term terms_[2 * OPC_MAX_RANK + 1];
  int count_ = 0;
  int steps_ = 1 << 20;
};

// Two indices first differ at some dimension d. With each later difference shifted by its size, all are positive.
[[gnu::noinline]] inline bool overlapsItself(const Tensor& tensor) {
  for (int d = 0; d < tensor.rank; ++d) {
    if (tensor.shape[d] < 2) continue;
    const uint64_t stride = magnitude(tensor.strides[d]);
    StrideSum sum;
    sum.add(stride, static_cast<uint64_t>(tensor.shape[d] - 2));
    uint64_t shift = 0;
    for (int e = 0; e < tensor.rank; ++e) {
      const uint64_t other = magnitude(tensor.strides[e]);
      if (other > stride || (other == stride && e <= d)) continue;  // "later" is by falling stride
      const auto last = static_cast<uint64_t>(tensor.shape[e] - 1);
      sum.add(other, 2 * last);
      shift += other * last;
    }
    if (shift >= stride && sum.reaches(shift - stride, 0)) return true;
  }
  return false;
}

// Steps up from the first byte of one and down from the last byte of the other must cover the distance between them.
[[gnu::noinline]] inline bool shareBytes(const Invocation& call, const Tensor& a, const Tensor& b) {
  StrideSum sum;
  uint64_t slack = 0;
  const Tensor* const both[] = {&a, &b};
  for (const Tensor* tensor : both) {
    const uint64_t bytes = call.info(tensor->type).bytes;
    for (int d = 0; d < tensor->rank; ++d) {
      sum.add(magnitude(tensor->strides[d]) * bytes, static_cast<uint64_t>(tensor->shape[d] - 1));
    }
    slack += bytes - 1;
  }
  return sum.reaches(b.end - 1 - a.begin, slack);
}

// Whether a written tensor lies, from its first byte to its last, among the bytes of another. In O(n log n), for lists.
[[gnu::noinline]] inline bool someAreInterleaved(Invocation& call) {
  struct Range {
    uintptr_t begin, end;
    bool written;
  };
  Range* const ranges = call.arena.take<Range>(call.tensorCount);
  size_t count = 0;
  for (const Tensor* tensor = call.tensors; tensor != call.tensors + call.tensorCount; ++tensor) {
    if (tensor->begin != tensor->end) ranges[count++] = {tensor->begin, tensor->end, tensor->written};
  }
  std::qsort(ranges, count, sizeof(Range), [](const void* a, const void* b) {
    const uintptr_t first = static_cast<const Range*>(a)->begin;
    const uintptr_t second = static_cast<const Range*>(b)->begin;
    return first < second ? -1 : static_cast<int>(first > second);
  });
  uintptr_t end = 0;  // of those so far
  uintptr_t writtenEnd = 0;
  for (const Range* range = ranges; range != ranges + count; ++range) {
    if (range->begin < (range->written ? end : writtenEnd)) return true;
    if (range->end > end) end = range->end;
    if (range->written) writtenEnd = range->end;
  }
  return false;
}

inline void checkOverlaps(Invocation& call) {
  constexpr size_t kFew = 32;
  const bool comparesPairs = call.tensorCount <= kFew || someAreInterleaved(call);
  for (size_t i = 0; i < call.tensorCount; ++i) {
    const Tensor& written = call.tensors[i];
    if (!written.written || written.begin == written.end) continue;
    if (!written.rowMajor && overlapsItself(written)) {
      fail(call, OPC_INVALID_ARGUMENT, "%s and strides %s, so it overlaps itself, and it is written",
           hasShape(written).text, shapeText(written.rank, written.strides, false).text);
    }
    for (size_t j = 0; comparesPairs && j < call.tensorCount; ++j) {
      const Tensor& other = call.tensors[j];
      if (j == i || other.begin >= written.end || written.begin >= other.end) continue;
      if (!shareBytes(call, written, other)) continue;
      fail(call, OPC_INVALID_ARGUMENT, "%s is written, but overlaps %s", nameOf(written).text, nameOf(other).text);
    }
  }
}

}  // namespace opc::rt

#endif
