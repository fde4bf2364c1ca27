#include "driver/bench_remarks.h"

#include "ir/tapes.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace opc::driver {
namespace {

using schedule::cpu::CallSizes;

void readShape(const ir::Kernel& kernel, const ir::Buffer& buffer, std::span<const int64_t> shape, CallSizes& call) {
  const auto own = shape.end() - std::ssize(buffer.shape);
  double& batch = call.sizes[ir::kBatchCount];
  batch = std::max(batch, std::accumulate(shape.begin(), own, 1.0, std::multiplies()));
  for (size_t d = 0; d < buffer.shape.size(); ++d) {
    if (buffer.shape[d] && kernel.nodes[buffer.shape[d]].form == ir::Form::Size)
      call.sizes[kernel.nodes[buffer.shape[d]].number] = static_cast<double>(own[static_cast<ptrdiff_t>(d)]);
  }
}

}  // namespace

std::set<schedule::cpu::Remark> remarksOn(const PreparedCall& prepared, const toolchain::NativeResult& result) {
  const ir::Op& op = prepared.module.ops[prepared.call.op];
  if (!op.signature.hasBody) return {};
  const ir::Kernel& kernel = op.kernels.front();
  if (ir::measuredLoops(kernel, op.signature) > 0) return {};  // its sizes are not those of the call
  CallSizes call{.sizes = {{ir::kBatchCount, 1}}};
  for (const ir::Buffer& buffer : kernel.buffers) {
    if (!buffer.isArgument()) continue;
    const bool isInput = buffer.role == ir::Buffer::Role::Input;
    const Argument& declared = (isInput ? op.signature.inputs : op.signature.outputs)[buffer.argument];
    const toolchain::NativeArgument& given = (isInput ? prepared.call.inputs : result.outputs)[buffer.argument];
    // A run of dimensions is one dimension to the kernel.
    if (given.size() == 1 && declared.shape && std::ranges::none_of(declared.shape->dimensions, &Dimension::run) &&
        given[0].shape.size() >= buffer.shape.size()) {
      readShape(kernel, buffer, given[0].shape, call);
    }
  }
  for (uint32_t i = 0; i < prepared.call.attributes.size(); ++i) {
    const std::optional<AttrValue>& given = prepared.call.attributes[i];
    const std::optional<AttrValue>& value = given ? given : op.signature.attributes[i].defaultValue;
    if (const auto* number = value ? std::get_if<int64_t>(&value->value) : nullptr)
      call.attributes[i] = static_cast<double>(*number);
  }
  return schedule::cpu::findRemarks(kernel, op.signature, call);
}

}  // namespace opc::driver
