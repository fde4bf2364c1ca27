// A kernel sees a run as one dimension, with one stride. A tensor in which a run is not evenly spaced, as the axes 0
// and 2 of a row-major x[4, 3, 5] are not, is packed: for the kernel, a copy in the declared order takes its place.
#ifndef OPC_RUNTIME_CALL_PACKING_H
#define OPC_RUNTIME_CALL_PACKING_H

#include <new>
#include <utility>

#include "runtime/call/memory.h"

namespace opc::rt {

inline bool needsPacking(const Tensor& tensor) {
  const Layout& layout = tensor.layout;
  if (layout.starts == nullptr || (tensor.isOutput && !tensor.ready) || isEmpty(tensor)) return false;
  for (int d = 0; d < tensor.argument->rank; ++d) {
    auto next = static_cast<uint64_t>(declaredStride(tensor, d));
    for (int i = layout.startOf(d + 1); i-- > layout.startOf(d); next *= static_cast<uint64_t>(sizeAt(tensor, i))) {
      if (sizeAt(tensor, i) != 1 && static_cast<uint64_t>(tensor.strides[layout(i)]) != next) return true;
    }
  }
  return false;
}

template <class Unit>
void copyUnits(const Copy& copy, int d, const char* from, char* to) {
  constexpr int64_t kTile = 32;  // so that a transposing copy uses all of each cache line
  const int64_t* const sizes = copy.sizes;
  if (d > 1) {
    for (int64_t i = 0; i < sizes[d]; ++i)
      copyUnits<Unit>(copy, d - 1, from + i * copy.fromSteps[d], to + i * copy.toSteps[d]);
    return;
  }
  const bool dense = copy.fromSteps[0] == sizeof(Unit) && copy.toSteps[0] == sizeof(Unit);
  for (int64_t start = 0; start < sizes[0]; start += dense ? sizes[0] : kTile) {
    const int64_t end = dense || sizes[0] - start < kTile ? sizes[0] : start + kTile;
    for (int64_t row = 0; row < sizes[1]; ++row) {
      const char* const source = from + row * copy.fromSteps[1];
      char* const target = to + row * copy.toSteps[1];
      if (dense) std::memcpy(target, source, static_cast<size_t>(end) * sizeof(Unit));
      for (int64_t i = start; !dense && i < end; ++i)
        std::memcpy(target + i * copy.toSteps[0], source + i * copy.fromSteps[0], sizeof(Unit));
    }
  }
}

inline void copyOnCpu(Copy copy) {
  // The first dimension is dense in the pack. Tiles take it with the one that is densest on the other side.
  const int64_t* const steps = copy.toSteps[0] == copy.unit ? copy.fromSteps : copy.toSteps;
  for (int d = 2; d < copy.rank; ++d) {
    if (std::llabs(steps[d]) >= std::llabs(steps[1])) continue;
    for (int64_t* numbers : {copy.sizes, copy.fromSteps, copy.toSteps}) std::swap(numbers[1], numbers[d]);
  }
  const auto run = copy.unit == 1   ? copyUnits<uint8_t>
                   : copy.unit == 2 ? copyUnits<uint16_t>
                   : copy.unit == 4 ? copyUnits<uint32_t>
                                    : copyUnits<uint64_t>;
  run(copy, copy.rank - 1, copy.from, copy.to);
}

class Packing {
 public:
  explicit Packing(Invocation& call) : call_(call), packs_(call.arena.take<Pack>(call.tensorCount)) {
    for (size_t i = 0; i < call.tensorCount; ++i) {
      if (needsPacking(call.tensors[i])) plan(call.tensors[i]);
    }
  }

  // Calls `run` with the copies in place of the tensors.
  template <class Run>
  void around(const Run& run) {
    struct Closure {
      Packing& packing;
      const Run& run;
    } closure{*this, run};
    const auto use = [](void* erased, char* memory) {
      const Closure& own = *static_cast<Closure*>(erased);
      own.packing.pack(memory);
      own.run();
      own.packing.unpack();
    };
    try {
      call_.gpu != nullptr ? call_.gpu->withScratch(call_, bytes_, use, &closure) : withMemory(use, &closure);
    } catch (...) {
      while (swapped_ > 0) swap(packs_[--swapped_]);
      throw;
    }
  }

 private:
  static constexpr size_t kAlignment = 256;

  // It has whichever of the two the tensor does not.
  struct Pack {
    Tensor* tensor;
    size_t offset;
    char* data;
    const int64_t* strides;
    bool rowMajor;
  };

  // A batch that is broadcast by a stride of zero stays so.
  void plan(Tensor& tensor) {
    auto* const strides = call_.arena.take<int64_t>(static_cast<size_t>(tensor.rank));
    int64_t count = 1;
    for (int i = tensor.rank; i-- > 0;) {
      const int position = tensor.layout(i);
      const bool repeats = i < batchRankOf(tensor) && tensor.strides[position] == 0;
      strides[position] = repeats ? 0 : count;
      if (!repeats) count *= tensor.shape[position];
    }
    packs_[count_++] = {&tensor, bytes_, nullptr, strides, false};
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, call_.info(tensor.type).bytes, &bytes) ||
        __builtin_add_overflow(bytes_, bytes, &bytes_) || bytes_ > PTRDIFF_MAX) {
      throw std::bad_alloc();
    }
    bytes_ = (bytes_ + kAlignment - 1) & ~(kAlignment - 1);
  }

  void withMemory(void (*use)(void*, char*), void* closure) const {
    struct Owner {
      const opc_context& context;
      void* memory;
      ~Owner() {
        if (context.allocate == nullptr) std::free(memory);
        if (context.allocate != nullptr && context.release != nullptr) context.release(context.user, memory);
      }
    };
    const opc_context& context = *call_.context;
    void* const memory =
        context.allocate != nullptr ? context.allocate(context.user, bytes_) : std::aligned_alloc(kAlignment, bytes_);
    if (memory == nullptr) throw std::bad_alloc();
    const Owner owner{context, memory};
    use(closure, static_cast<char*>(memory));
  }

  static void swap(Pack& pack) {
    std::swap(pack.data, pack.tensor->data);
    std::swap(pack.strides, pack.tensor->strides);
    std::swap(pack.rowMajor, pack.tensor->rowMajor);
  }

  void pack(char* memory) {
    for (; swapped_ < count_; swap(packs_[swapped_++])) {
      Pack& pack = packs_[swapped_];
      pack.data = memory + pack.offset;
      if (!pack.tensor->isOutput) copy(pack, /*inwards=*/true);
    }
  }

  void unpack() {
    while (swapped_ > 0) {
      Pack& pack = packs_[--swapped_];
      swap(pack);
      if (pack.tensor->written) copy(pack, /*inwards=*/false);
    }
  }

  // Dimensions are taken in the pack's order, and joined where both sides allow it.
  void copy(const Pack& pack, bool inwards) const {
    const Tensor& tensor = *pack.tensor;
    const opc_type_info& info = call_.info(tensor.type);
    Copy copy;
    copy.from = inwards ? tensor.data : pack.data;
    copy.to = inwards ? pack.data : tensor.data;
    copy.unit = info.alignment < 8 ? info.alignment : 8;
    copy.rank = 0;
    const auto add = [&](int64_t size, int64_t own, int64_t packed) {
      const int64_t fromStep = inwards ? own : packed;
      const int64_t toStep = inwards ? packed : own;
      const int last = copy.rank - 1;
      const auto follows = [&](int64_t step, const int64_t* steps) {
        return static_cast<uint64_t>(step) == static_cast<uint64_t>(steps[last]) * copy.sizes[last];
      };
      if (last >= 0 && size > 1 && follows(fromStep, copy.fromSteps) && follows(toStep, copy.toSteps)) {
        copy.sizes[last] *= size;
        return;
      }
      copy.sizes[copy.rank] = size;
      copy.fromSteps[copy.rank] = fromStep;
      copy.toSteps[copy.rank++] = toStep;
    };
    if (info.bytes > copy.unit) add(info.bytes / copy.unit, copy.unit, copy.unit);
    for (int i = tensor.rank; i-- > 0;) {
      const int position = tensor.layout(i);
      if (tensor.shape[position] == 1 || pack.strides[position] == 0) continue;
      add(tensor.shape[position], tensor.strides[position] * info.bytes, pack.strides[position] * info.bytes);
    }
    while (copy.rank < 2) add(1, 0, 0);
    call_.gpu != nullptr ? call_.gpu->copy(call_, copy) : copyOnCpu(copy);
  }

  Invocation& call_;
  Pack* packs_;
  size_t count_ = 0;
  size_t swapped_ = 0;
  size_t bytes_ = 0;
};

template <class Run>
void withRunsPacked(Invocation& call, const Run& run) {
  for (size_t i = 0; i < call.tensorCount; ++i) {
    if (needsPacking(call.tensors[i])) return Packing(call).around(run);
  }
  run();
}

}  // namespace opc::rt

#endif
