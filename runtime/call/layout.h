// Finds which dimensions of a tensor are its batch, and which belong to each size and run that it declares.
#ifndef OPC_RUNTIME_CALL_LAYOUT_H
#define OPC_RUNTIME_CALL_LAYOUT_H

#include "runtime/call/sizer.h"

namespace opc::rt {

inline bool isShaped(const Tensor& tensor) { return tensor.layout.batchRank >= 0; }
inline int batchRankOf(const Tensor& tensor) { return tensor.layout.batchRank; }

// Of a dimension in the declared order.
inline int64_t sizeAt(const Tensor& tensor, int dimension) {
  return tensor.layout.vague ? -1 : tensor.shape[tensor.layout(dimension)];
}

// Of declared dimension `d` as a kernel sees it: a run is one dimension, and must be evenly spaced.
inline int64_t declaredSize(const Tensor& tensor, int d) {
  int64_t size = 1;
  for (int i = tensor.layout.startOf(d); i < tensor.layout.startOf(d + 1); ++i) size *= sizeAt(tensor, i);
  return size;
}

inline int64_t declaredStride(const Tensor& tensor, int d) {
  const Layout& layout = tensor.layout;
  if (layout.starts == nullptr) return tensor.strides[layout(layout.startOf(d))];
  for (int i = layout.startOf(d + 1); i-- > layout.startOf(d);) {
    if (sizeAt(tensor, i) != 1) return tensor.strides[layout(i)];
  }
  return 1;
}

// What follows the `@` of a declared dimension.
class Axes {
 public:
  Axes(const Invocation& call, const opc_dimension_details& details) : call_(call), details_(details) {
    if (details.axis_input >= 0 && call.countOf(details.axis_input) == 0)
      fail(call, OPC_INVALID_ARGUMENT, "%s is absent", name());
  }

  const char* name() const {
    if (details_.axis_attribute >= 0) return call_.op->attributes[details_.axis_attribute].name;
    return details_.axis_input >= 0 ? call_.op->inputs[details_.axis_input].name : "the axis";
  }

  // Of a run's. -1 is unknown.
  int64_t count() const {
    if (details_.axis_attribute >= 0) return call_.scalars[details_.axis_attribute].list.length;
    return lengthOfInput(call_, details_.axis_input);
  }

  Term operator[](int64_t i) const {
    Term axis = known(details_.axis);
    bool isUnsigned = false;
    if (details_.axis_attribute >= 0) {
      axis = concrete(call_, readAttribute(call_, details_.axis_attribute, i));
      isUnsigned = call_.op->attributes[details_.axis_attribute].of == OPC_CLASS_UNSIGNED;
    } else if (details_.axis_input >= 0) {
      axis = readInput(call_.tensor(details_.axis_input), i);
      isUnsigned = call_.tensor(details_.axis_input).given->dtype.code == kDLUInt;
    }
    return isKnown(axis) && isUnsigned && axis.number < 0 ? known(INT64_MAX) : axis;
  }

 private:
  const Invocation& call_;
  const opc_dimension_details& details_;
};

[[noreturn, gnu::cold]] inline void failAxis(const Invocation& call, const Tensor& tensor, int d, int i, int64_t axis) {
  Text name;
  name.add("%s", Axes(call, detailsOf(*tensor.argument)[d]).name());
  if (has(*tensor.argument, d, OPC_DIMENSION_RUN)) name.add("[%d]", i);
  fail(call, OPC_INVALID_ARGUMENT, "%s is %" PRId64 ", but %s has rank %d, so it must be from %d to %d", name.text,
       axis, nameOf(tensor).text, tensor.rank, -tensor.rank, tensor.rank - 1);
}

[[noreturn, gnu::cold]] inline void failAxisTwice(const Invocation& call, const Tensor& tensor, int first, int second,
                                                  int position) {
  const opc_argument& argument = *tensor.argument;
  if (first == second) {
    fail(call, OPC_INVALID_ARGUMENT, "%s names dimension %d of %s twice", Axes(call, detailsOf(argument)[first]).name(),
         position, nameOf(tensor).text);
  }
  fail(call, OPC_INVALID_ARGUMENT, "%s and %s are both at dimension %d of %s",
       dimensionText(*call.op, argument, first).text, dimensionText(*call.op, argument, second).text, position,
       nameOf(tensor).text);
}

// Puts the dimensions with `@` in their places, and the others in those that are left. The layout has its `batchRank`
// and `starts`. If an axis is unknown, then so is every size.
inline void placeAxes(Invocation& call, Tensor& tensor) {
  const opc_argument& argument = *tensor.argument;
  if (argument.axis_dimension < 0) return;
  Layout& layout = tensor.layout;
  int* const order = call.arena.take<int>(static_cast<size_t>(tensor.rank));
  int owners[OPC_MAX_RANK];
  for (int i = 0; i < tensor.rank; ++i) order[i] = owners[i] = -1;
  for (int d = 0; d < argument.rank; ++d) {
    if (!has(argument, d, OPC_DIMENSION_PLACED)) continue;
    const Axes axes(call, detailsOf(argument)[d]);
    const int start = layout.startOf(d);
    const int length = layout.startOf(d + 1) - start;
    const int64_t count = has(argument, d, OPC_DIMENSION_RUN) ? axes.count() : 1;
    if (length > 0 && count >= 0 && count != length) {
      fail(call, OPC_INVALID_ARGUMENT, "%s has %" PRId64 " axes, but in %s the run %s has %d sizes", axes.name(), count,
           nameOf(tensor).text, argument.dimensions[d].text, length);
    }
    for (int i = 0; i < length; ++i) {
      const Term axis = count < 0 ? kUnknown : axes[i];
      layout.vague = layout.vague || (!isKnown(axis) && tensor.rank > 1);
      if (!isKnown(axis)) continue;
      if (axis.number < -tensor.rank || axis.number >= tensor.rank) failAxis(call, tensor, d, i, axis.number);
      const auto position = static_cast<int>(axis.number < 0 ? axis.number + tensor.rank : axis.number);
      if (owners[position] >= 0) failAxisTwice(call, tensor, owners[position], d, position);
      owners[order[start + i] = position] = d;
    }
  }
  for (int i = 0, next = 0; i < tensor.rank; ++i) {
    if (order[i] >= 0) continue;
    while (owners[next] >= 0) ++next;
    order[i] = next++;
  }
  layout.order = order;
}

}  // namespace opc::rt

#endif
