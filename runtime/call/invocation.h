// The state of one call of an op. A fault is thrown as a CallFailure, and caught before the C interface.
#ifndef OPC_RUNTIME_CALL_INVOCATION_H
#define OPC_RUNTIME_CALL_INVOCATION_H

#include <cstring>

#include "runtime/call/tables.h"

namespace opc::rt {

// Memory that lasts for the call. An ordinary call needs none from the heap.
class Arena {
 public:
  Arena() : next_(first_) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() {
    if (blocks_ != nullptr) releaseBlocks();
  }

  template <class T>
  T* take(size_t count) {
    static_assert(alignof(T) <= 8);
    if (count > left_ / sizeof(T)) addBlock(count, sizeof(T));
    const size_t bytes = (count * sizeof(T) + 7) & ~size_t{7};
    T* memory = reinterpret_cast<T*>(next_);
    next_ += bytes;
    left_ -= bytes;
    return memory;
  }

  template <class T>
  T* takeZeroed(size_t count) {
    void* memory = take<T>(count);
    return static_cast<T*>(std::memset(memory, 0, count * sizeof(T)));
  }

 private:
  void addBlock(size_t count, size_t size);
  void releaseBlocks();

  alignas(8) char first_[4096];
  char* next_;
  size_t left_ = sizeof(first_);
  void* blocks_ = nullptr;
};

// Where a tensor has its dimensions. They are numbered in the declared order, the batch first; those with `@` may stand
// elsewhere.
struct Layout {
  int batchRank = -1;           // -1 if the shape is not stated, or too little is known
  bool vague = false;           // an axis is unknown, so `order` is a guess
  const int* order = nullptr;   // null if none has `@`
  const int* starts = nullptr;  // with runs: where each declared dimension starts after the batch, and the last ends

  int operator()(int dimension) const { return order != nullptr ? order[dimension] : dimension; }
  int startOf(int declared) const { return batchRank + (starts != nullptr ? starts[declared] : declared); }
};

struct Tensor {
  const opc_argument* argument;
  size_t item;
  const DLTensor* given;  // null for an output that is being inferred
  opc_type type;
  int rank;  // -1 is unknown
  const int64_t* shape;
  const int64_t* strides;
  Layout layout;
  char* data;
  char* onHost;          // the data or a copy, if the host can read any
  uintptr_t begin, end;  // its bytes lie between these
  bool rowMajor;
  bool written;
  bool isOutput;
  bool blank;   // an output that has no memory yet
  bool owned;   // its memory is not from the host's allocator
  bool placed;  // it is blank, but names its GPU
  bool ready;   // the kernel has its memory
};

struct Terms;

struct Invocation {
  const opc_op* op;
  const opc_context* context;  // null while inferring
  const opc_symbols* symbols = nullptr;
  opc_error* error;
  opc_value* attributes;
  Scalar* scalars;  // a type is in `integer` too
  // Those of the inputs, then of the outputs. Argument i has the ones from first[i] to below first[i + 1].
  Tensor* tensors;
  size_t* first;
  size_t tensorCount = 0;
  Operand* operands;  // by argument
  const SizeProgram* program;
  int64_t* sizes;
  Terms* lists;         // of sizes, that the inputs bind
  int64_t* dimensions;  // as a PrepareFunction stores them
  int batchRank = 0;    // -1 is unknown
  int64_t batchSizes[OPC_MAX_RANK];
  bool complete = true;      // everything that sizes depend on is known
  const Gpu* gpu = nullptr;  // if the call runs on one
  int device = 0;            // its ordinal
  bool entered = false;      // see Gpu::enter
  Arena arena;

  bool inferring() const { return context == nullptr; }
  const Kernels& kernels() const { return *static_cast<const Kernels*>(op->kernels); }
  const opc_type_info& info(opc_type type) const { return op->library->types[type]; }
  size_t countOf(size_t argument) const { return first[argument + 1] - first[argument]; }
  Tensor& tensor(size_t argument, size_t item = 0) const { return tensors[first[argument] + item]; }
};

inline bool has(const opc_argument& argument, uint32_t flags) { return (argument.flags & flags) != 0; }
inline const opc_dimension_details* detailsOf(const opc_argument& argument) {
  return static_cast<const opc_argument_details*>(argument.more)->dimensions;
}
inline bool has(const opc_argument& argument, int dimension, uint32_t flags) {
  return argument.more != nullptr && (detailsOf(argument)[dimension].flags & flags) != 0;
}
inline bool isList(const opc_attribute& attribute) { return (attribute.flags & OPC_ATTRIBUTE_LIST) != 0; }
inline bool sameDtype(DLDataType a, DLDataType b) { return std::memcmp(&a, &b, sizeof(DLDataType)) == 0; }

template <class T>
const T& element(const opc_value& value, size_t i = 0) {
  return static_cast<const T*>(value.items)[i];
}

// How many of the op's attributes its kernels know: all but one for the unwanted outputs.
inline size_t declaredAttributes(const opc_op& op) {
  const size_t count = op.attribute_count;
  return count > 0 && (op.attributes[count - 1].flags & OPC_ATTRIBUTE_UNWANTED) != 0 ? count - 1 : count;
}

struct CallFailure {
  opc_status status;
};

[[noreturn, gnu::cold, gnu::format(printf, 3, 4)]] void fail(const Invocation& call, opc_status status,
                                                             const char* format, ...);

Operand operandOf(Invocation& call, const Tensor& tensor);

// A tensor as a hand-written kernel sees it: broadcast, with its dimensions in the declared order and one for each
// run.
struct RawView {
  char* data;
  int rank;
  const int64_t* shape;
  const int64_t* strides;
  opc_type type;
  uint32_t elementBytes;
};

RawView viewOf(Invocation& call, const Tensor& tensor);

// The list of sizes of that name: a run that an input binds, or a `size` member.
const Scalar& sizesNamed(const Invocation& call, const char* name);

// Gives an output the shape that its kernel chose. The view has its dimensions where they stand.
RawView allocateChosen(Invocation& call, Tensor& tensor, size_t rank, const int64_t* shape);

}  // namespace opc::rt

#endif
