// Joins the batches of a call's inputs. While inferring, -1 is unknown.
#ifndef OPC_RUNTIME_CALL_BROADCAST_H
#define OPC_RUNTIME_CALL_BROADCAST_H

#include "runtime/call/layout.h"

namespace opc::rt {

// The product of the sizes above zero, times `unit`, must fit a T.
template <class T>
bool productFits(int rank, const int64_t* shape, T unit) {
  for (int i = 0; i < rank; ++i) {
    if (shape[i] > 0 && __builtin_mul_overflow(unit, shape[i], &unit)) return false;
  }
  return true;
}

[[gnu::cold]] inline Text batchText(const Tensor& tensor) {
  int64_t sizes[OPC_MAX_RANK] = {};
  for (int d = 0; d < batchRankOf(tensor); ++d) sizes[d] = sizeAt(tensor, d);
  return shapeText(batchRankOf(tensor), sizes);
}

inline bool joinsBatch(const Tensor& tensor) { return isShaped(tensor) && has(*tensor.argument, OPC_ARGUMENT_BATCHED); }

[[noreturn, gnu::cold]] inline void failBroadcast(const Invocation& call, const Tensor& tensor, int fromEnd) {
  const Tensor* other = call.tensors;
  while (!joinsBatch(*other) || batchRankOf(*other) < fromEnd ||
         sizeAt(*other, batchRankOf(*other) - fromEnd) != call.batchSizes[call.batchRank - fromEnd]) {
    ++other;
  }
  fail(call, OPC_INVALID_ARGUMENT, "the batch %s of %s does not broadcast with the batch %s of %s",
       batchText(tensor).text, nameOf(tensor).text, batchText(*other).text, nameOf(*other).text);
}

// The tensors of a list have one batch, as those that are concatenated must. Returns the first tensor of the input that
// joins the batch, if any.
inline const Tensor* findBatch(const Invocation& call, size_t input, int64_t* sizes) {
  const Tensor* first = nullptr;
  for (size_t item = 0; item < call.countOf(input); ++item) {
    const Tensor& tensor = call.tensor(input, item);
    if (!joinsBatch(tensor)) continue;
    if (first == nullptr) first = &tensor;
    bool same = batchRankOf(tensor) == batchRankOf(*first);
    for (int d = 0; same && d < batchRankOf(tensor); ++d) {
      Term size = termOf(first == &tensor ? sizeAt(tensor, d) : sizes[d]);
      same = first == &tensor || unite(call, size, termOf(sizeAt(tensor, d)));
      sizes[d] = size.number;
    }
    if (same) continue;
    fail(call, OPC_INVALID_ARGUMENT, "%s and %s, but in %s the `...` is the same for all the tensors",
         hasShape(*first).text, hasShape(tensor).text, declaredShape(*call.op, *tensor.argument).text);
  }
  return first;
}

inline void broadcast(Invocation& call, const Tensor& tensor, const int64_t* sizes) {
  const int rank = batchRankOf(tensor);
  for (int d = 0; d < rank; ++d) {
    const int64_t size = sizes[d];
    int64_t& joint = call.batchSizes[call.batchRank - rank + d];
    if (size == joint || size == 1 || (size == -1 && joint != 1)) continue;
    if (joint == 1 || joint == -1) {
      joint = size;
    } else if (joint < 0 || size < 0) {
      joint = sizeOf(askHost(call, "broadcast", termOf(joint), termOf(size)));
    } else {
      failBroadcast(call, tensor, rank - d);
    }
  }
}

inline void checkRefBatch(const Invocation& call, const Tensor& tensor) {
  bool same = batchRankOf(tensor) == call.batchRank;
  for (int d = 0; same && d < call.batchRank; ++d) {
    same = sizeAt(tensor, d) == call.batchSizes[d] || sizeAt(tensor, d) < 0 || call.batchSizes[d] < 0;
  }
  if (same) return;
  fail(call, OPC_INVALID_ARGUMENT, "%s has the batch %s, but needs %s: a ref is never broadcast", nameOf(tensor).text,
       batchText(tensor).text, shapeText(call.batchRank, call.batchSizes).text);
}

// Before any output has been added to the call.
inline void joinBatches(Invocation& call) {
  Tensor* const end = call.tensors + call.tensorCount;
  bool rankKnown = true;
  for (const Tensor* tensor = call.tensors; tensor != end; ++tensor) {
    if (batchRankOf(*tensor) > call.batchRank) call.batchRank = batchRankOf(*tensor);
  }
  for (int d = 0; d < call.batchRank; ++d) call.batchSizes[d] = 1;
  for (size_t i = 0; i < call.op->input_count; ++i) {
    int64_t sizes[OPC_MAX_RANK];
    const Tensor* const model = findBatch(call, i, sizes);
    if (model != nullptr) broadcast(call, *model, sizes);
    rankKnown =
        rankKnown && (model != nullptr || call.countOf(i) == 0 || !has(call.op->inputs[i], OPC_ARGUMENT_BATCHED));
  }
  if (!productFits<int64_t>(call.batchRank, call.batchSizes, 1)) {
    fail(call, OPC_INVALID_ARGUMENT, "the batch is %s, whose number of elements overflows",
         shapeText(call.batchRank, call.batchSizes).text);
  }
  for (const Tensor* tensor = call.tensors; tensor != end; ++tensor) {
    if (tensor->written && joinsBatch(*tensor)) checkRefBatch(call, *tensor);
  }
  if (!rankKnown) call.batchRank = -1;
}

}  // namespace opc::rt

#endif
