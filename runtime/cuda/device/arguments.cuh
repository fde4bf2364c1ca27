// A kernel's argument: its tensors and attributes. runtime/cuda/sequence.cc lays out the same fields.
#ifndef OPC_RUNTIME_CUDA_DEVICE_ARGUMENTS_CUH
#define OPC_RUNTIME_CUDA_DEVICE_ARGUMENTS_CUH

#include "runtime/cuda/device/convert.cuh"
#include "runtime/cuda/device/header.h"

namespace opc::device {

// A block's place in its launch.
struct Block {
  uint32_t number = blockIdx.x;
  uint32_t count = gridDim.x;
};

// The launch that this block of a gathered kernel stands for.
template <class Arguments>
struct OwnLaunch {
  OPC_DEVICE explicit OwnLaunch(const Gathered& all) {
    const auto rowOf = [&](int64_t i) { return reinterpret_cast<const Portion*>(all.rows + i * all.words); };
    int64_t first = 0;
    for (int64_t count = all.count; count > 1; count -= count / 2) {
      if (rowOf(first + count / 2)->firstBlock <= blockIdx.x) first += count / 2;
    }
    const Portion* const portion = rowOf(first);
    block = {static_cast<uint32_t>(blockIdx.x - portion->firstBlock), static_cast<uint32_t>(portion->blocks)};
    isWhole = portion->whole != 0;
    arguments = reinterpret_cast<const Arguments*>(portion + 1);
  }

  Block block;
  bool isWhole;
  const Arguments* arguments;
};

template <int Count>
struct Numbers {
  int64_t of[Count > 0 ? Count : 1];

  OPC_DEVICE int64_t operator[](int i) const { return of[i]; }
};

// Takes the last digit off a number in mixed radix. Most loops here have one row, and so need no division.
template <class Number>
OPC_DEVICE Number takeDigit(Number& number, int64_t wideRadix) {
  const Number whole = number;
  const auto radix = static_cast<Number>(wideRadix);
  number =
      whole < radix ? 0 : static_cast<Number>(static_cast<BitsOf<Number>>(whole) / static_cast<BitsOf<Number>>(radix));
  return whole - number * radix;
}

// A product of extents. It stops at a number of steps that no loop finishes, so it never wraps to a short one.
OPC_DEVICE int64_t timesExtent(int64_t count, int64_t extent) {
  constexpr uint64_t kEndless = 1ULL << 62;
  const uint64_t product = static_cast<uint64_t>(count) * static_cast<uint64_t>(extent);
  return static_cast<int64_t>(__umul64hi(count, extent) != 0 || product > kEndless ? kEndless : product);
}

template <class T, int Rank>
struct View {
  using Element = T;
  using Index = Numbers<Rank>;

  T* data;
  Index sizes;
  Index strides;

  // It wraps, since the subscripts of a lane that is left out may be anything.
  OPC_DEVICE T* at(const Index& index) const {
    uint64_t offset = 0;
#pragma unroll
    for (int d = 0; d < Rank; ++d) offset += static_cast<uint64_t>(index[d]) * static_cast<uint64_t>(strides[d]);
    return data + static_cast<int64_t>(offset);
  }

  OPC_DEVICE bool contains(const Index& index, int except = -1) const {
    bool inside = true;
#pragma unroll
    for (int d = 0; d < Rank; ++d)
      inside &= d == except || static_cast<uint64_t>(index[d]) < static_cast<uint64_t>(sizes[d]);
    return inside;
  }
};

// Where a batch element stands in each dimension. The last number counts all the outer ones together.
// `Whole` is as in steps.cuh.
template <bool Whole>
struct Place {
  // The first element of a run: a row of the innermost dimension.
  OPC_DEVICE static Place ofRun(const Batch& batch, int64_t run) {
    Place place{batch, {{0, run}}};
    if (place.isDeep()) {
      place.at.of[1] = takeDigit(run, batch.sizes[1]);
      place.at.of[2] = takeDigit(run, batch.sizes[2]);
      place.at.of[3] = run;
    }
    return place;
  }

  OPC_DEVICE static Place of(const Batch& batch, int64_t element) {
    auto run = static_cast<Either<Whole, int, int64_t>>(element);
    const int64_t inRun = takeDigit(run, batch.sizes[0]);
    Place place = ofRun(batch, run);
    place.at.of[0] = inRun;
    return place;
  }

  OPC_DEVICE bool isDeep() const { return !Whole && batch.rank > 2; }

  const Batch& batch;
  Numbers<Batch::kNear> at;
};

OPC_DEVICE int64_t farOffset(int64_t outer, const int64_t* sizes, const int64_t* strides) {
  int64_t offset = 0;
#pragma unroll 1
  for (int d = 0; outer > 0; ++d) offset += takeDigit(outer, sizes[d]) * strides[d];
  return offset;
}

template <class T, int Rank>
struct Batched {
  View<T, Rank> first;
  Numbers<Batch::kNear> strides;
  const int64_t* farStrides;  // as Batch::farSizes

  // A view whose first subscript counts batch elements from that place on, within the innermost dimension.
  template <bool Whole>
  OPC_DEVICE View<T, Rank + 1> from(const Place<Whole>& place) const {
    int64_t offset = place.at[0] * strides[0] + place.at[1] * strides[1];
    if (place.isDeep()) {
      const bool isFar = place.batch.rank > Batch::kNear;
      offset += place.at[2] * strides[2] +
                (isFar ? farOffset(place.at[3], place.batch.farSizes, farStrides) : place.at[3] * strides[3]);
    }
    View<T, Rank + 1> view{first.data + offset, {{greatest<int64_t>()}}, {{strides[0]}}};
#pragma unroll
    for (int d = 0; d < Rank; ++d) {
      view.sizes.of[d + 1] = first.sizes[d];
      view.strides.of[d + 1] = first.strides[d];
    }
    return view;
  }
};

// Any byte but 0 is true.
template <class T>
OPC_DEVICE Scalar<T> load(const T* address) {
  if constexpr (kSame<T, bool>) {
    return *reinterpret_cast<const uint8_t*>(address) != 0;
  } else {
    return *address;
  }
}

template <class V>
OPC_DEVICE auto read(const V& view, const typename V::Index& index) {
  return load(view.at(index));
}

template <class V>
OPC_DEVICE auto readOrZero(const V& view, const typename V::Index& index) {
  return view.contains(index) ? read(view, index) : decltype(read(view, index)){};
}

template <class V>
OPC_DEVICE void write(const V& view, const typename V::Index& index, typename V::Element value) {
  *view.at(index) = value;
}

// For integers alone, whose sums are the same in any order.
template <class V>
OPC_DEVICE void addAtomically(const V& view, const typename V::Index& index, typename V::Element value) {
  using Bits = BitsOf<typename V::Element>;
  atomicAdd(reinterpret_cast<Bits*>(view.at(index)), static_cast<Bits>(value));
}

// As rt::Scalar. The items of a list are in device memory.
union Attribute {
  int64_t integer;
  Complex<double> number;
  struct {
    int64_t length;
    const void* items;
  } list;
};

template <class T>
using Held = Either<kIsComplex<T>, Complex<double>, Either<kIsInteger<T> || kSame<T, bool>, int64_t, double>>;

template <class T>
OPC_DEVICE Scalar<T> attribute(const Attribute& slot) {
  return convert<T>(load(reinterpret_cast<const Held<T>*>(&slot)));
}

template <class T>
OPC_DEVICE View<const Held<T>, 1> listItems(const Attribute& slot) {
  return {static_cast<const Held<T>*>(slot.list.items), {{slot.list.length}}, {{1}}};
}

// A kernel derives its argument from this, with a view for each buffer that it uses.
template <int OuterLoops, int Sizes, int Attributes>
struct Arguments {
  Header header;
  Numbers<OuterLoops> outer;  // their extents
  Numbers<Sizes> sizes;
  Attribute attributes[Attributes > 0 ? Attributes : 1];

  OPC_DEVICE friend int64_t batchCount(const Arguments& launch) { return launch.header.batch.count; }
};

}  // namespace opc::device

#endif
