// Validates a call against its op's tables, and hands it to the kernel. Compile this once into a library.
// `opc build` compiles its parts side by side, and only those that a module needs.
#include "runtime/strict_math.h"

#if !defined OPC_PARTS || defined OPC_PART_execute
#include "runtime/cpu/execute.inc"
#endif  // OPC_PART_execute

#if !defined OPC_PARTS || defined OPC_PART_pieces
#include "runtime/cpu/pieces.inc"
#endif  // OPC_PART_pieces

#if !defined OPC_PARTS || defined OPC_PART_order
#include "runtime/cpu/order.inc"
#endif  // OPC_PART_order

#if !defined OPC_PARTS || defined OPC_PART_sums
#include "runtime/cpu/sums.inc"
#endif  // OPC_PART_sums

#if !defined OPC_PARTS || defined OPC_PART_rounds
#include "runtime/cpu/rounds.inc"
#endif  // OPC_PART_rounds

#if !defined OPC_PARTS || defined OPC_PART_call
#include <exception>
#include <new>

#include "runtime/call/device_error.h"
#include "runtime/call/fields.h"
#include "runtime/call/float_mode.h"
#include "runtime/call/overlap.h"
#include "runtime/call/packing.h"
#include "runtime/call/types.h"

namespace opc::rt {
namespace {

constexpr opc_context kNoContext = [] {
  opc_context context = {};
  context.size = sizeof(context);
  return context;
}();

void startTensor(Tensor& tensor, const opc_argument& argument, size_t item, const DLTensor* given, bool isOutput) {
  // Field by field: compilers clear a whole struct with an instruction that is slow to start.
  tensor.argument = &argument;
  tensor.item = item;
  tensor.given = given;
  tensor.shape = tensor.strides = nullptr;
  tensor.layout = {};
  tensor.data = tensor.onHost = nullptr;
  tensor.begin = tensor.end = 0;
  tensor.isOutput = isOutput;
  tensor.written = isOutput || has(argument, OPC_ARGUMENT_REF);
  tensor.rowMajor = tensor.blank = tensor.owned = tensor.placed = tensor.ready = false;
}

// `outputRoom` is the number of output tensors that will follow.
void takeInputs(Invocation& call, const opc_inputs* inputs, size_t outputRoom) {
  const opc_op& op = *call.op;
  size_t room = outputRoom;
  for (size_t i = 0; i < op.input_count; ++i) {
    const bool missing = inputs == nullptr || (inputs[i].items == nullptr && inputs[i].count > 0) ||
                         (inputs[i].count == 0 && !has(op.inputs[i], OPC_ARGUMENT_LIST | OPC_ARGUMENT_OPTIONAL));
    if (missing) fail(call, OPC_INVALID_ARGUMENT, "the input %s is missing", op.inputs[i].name);
    if (__builtin_add_overflow(room, inputs[i].count, &room)) throw std::bad_alloc();
  }
  call.tensors = call.arena.take<Tensor>(room);
  call.first = call.arena.take<size_t>(op.input_count + op.output_count + 1);
  call.first[0] = 0;
  for (size_t i = 0; i < op.input_count; ++i) {
    for (size_t item = 0; item < inputs[i].count; ++item) {
      const DLTensor& given = inputs[i].items[item];
      Tensor& tensor = call.tensors[call.tensorCount++];
      startTensor(tensor, op.inputs[i], item, &given, /*isOutput=*/false);
      tensor.rank = given.ndim;
      tensor.shape = given.shape;
    }
    call.first[i + 1] = call.tensorCount;
  }
}

// One stride for each dimension of the batch, and then for each declared one.
const int64_t* declaredStrides(Invocation& call, const Tensor& tensor) {
  const int rank = tensor.argument->rank;
  const int ownBatch = batchRankOf(tensor);
  auto* strides = call.arena.take<int64_t>(static_cast<size_t>(call.batchRank) + rank);
  for (int d = 0, own = ownBatch - call.batchRank; d < call.batchRank; ++d, ++own)
    strides[d] = own >= 0 && sizeAt(tensor, own) != 1 ? tensor.strides[tensor.layout(own)] : 0;
  for (int d = 0; d < rank; ++d) strides[call.batchRank + d] = declaredStride(tensor, d);
  return strides;
}

constexpr int64_t kZeros[2 * OPC_MAX_RANK] = {};

class Launcher {
 public:
  // Checks the attributes and inputs, and computes the declared sizes. While inferring there are no `outputs`.
  Launcher(Invocation& call, const opc_value* attributes, const opc_inputs* inputs, const opc_outputs* outputs,
           size_t outputRoom)
      : call_(call), shapes_(call), kernels_(&call.kernels()) {
    takeAttributes(call, attributes);
    takeInputs(call, inputs, outputRoom);
    inferAttributes(call);
    applyDefaults(call);
    checkInputTypes(call);
    variant_ = &findVariant(call);
    if (call.kernels().gpu != nullptr && !call.inferring()) call.kernels().gpu->place(call, outputs);
    if (kernels_->load != nullptr) loadVariant();
    for (size_t i = 0; i < call.tensorCount; ++i) {
      checkShape(call, call.tensors[i]);
      checkRank(call, call.tensors[i]);
      call.inferring() ? findValues(call, call.tensors[i]) : checkMemory(call, call.tensors[i]);
    }
    if (call.gpu != nullptr) call.gpu->enter(call);
    shapes_.bindInputs(variant_->sizes);
    shapes_.compute();
    prepare();
    shapes_.checkInputs();
  }

  // A tensor of an output, as it is declared.
  void describeOutput(Tensor& tensor, size_t output, size_t item, const DLTensor* given) {
    startTensor(tensor, call_.op->outputs[output], item, given, /*isOutput=*/true);
    tensor.type = typeOf(call_, *tensor.argument, item);
    shapes_.shapeOutput(tensor);
  }

  // Adds the tensors of the next output.
  void addOutput(size_t output, const DLTensor* given, size_t count) {
    for (size_t item = 0; item < count; ++item)
      describeOutput(call_.tensors[call_.tensorCount++], output, item, given + item);
    call_.first[call_.op->input_count + output + 1] = call_.tensorCount;
  }

  void runKernel() {
    for (size_t i = 0; i < call_.op->input_count + call_.op->output_count; ++i) {
      if (call_.countOf(i) > 0 && (i < call_.op->input_count || call_.tensor(i).ready))
        call_.operands[i] = operandOf(call_, call_.tensor(i));
    }
    const Kernels& kernels = *kernels_;
    const KernelFunction run = call_.gpu != nullptr ? kernels.gpuKernels[variant_ - kernels.variants] : variant_->run;
    Launch whole = launch();
    if (const size_t last = declaredAttributes(*call_.op); last < call_.op->attribute_count)
      whole.wanted.outputs = ~element<uint64_t>(call_.attributes[last]);
    if (!run(whole)) failWithFault();
  }

 private:
  void loadVariant() {
    kernels_ = &kernels_->load(call_, *variant_);
    variant_ = kernels_->variants;
    if (call_.gpu != nullptr) call_.gpu = kernels_->gpu;
  }

  Launch launch() {
    fault_.message[0] = '\0';
    fault_.outOfMemory = false;
    return {call_.inferring() ? &kNoContext : call_.context,
            call_.batchRank,
            call_.batchSizes,
            call_.operands,
            call_.sizes,
            call_.scalars,
            &fault_,
            false,
            call_.device,
            call_.op->name,
            0,
            &call_};
  }

  [[noreturn]] void failWithFault() const {
    fail(call_, fault_.outOfMemory ? OPC_OUT_OF_MEMORY : OPC_INVALID_ARGUMENT, "%s", fault_.message);
  }

  void prepare() {
    const opc_op& op = *call_.op;
    call_.operands = call_.arena.take<Operand>(op.input_count + op.output_count);
    for (size_t i = 0; i < op.input_count + op.output_count; ++i) {
      const bool present = i < op.input_count && call_.countOf(i) > 0;
      call_.operands[i] = {present ? call_.tensor(i).onHost : nullptr, kZeros, kZeros};
    }
    if (call_.complete && !variant_->prepare(launch(), call_.dimensions)) failWithFault();
  }

  Invocation& call_;
  Shapes shapes_;
  const Kernels* kernels_;
  const Variant* variant_;
  Fault fault_;
};

bool kernelChoosesShape(const Tensor& output) {
  for (int d = 0; d < output.rank; ++d) {
    if (output.shape[d] < 0) return true;
  }
  return output.rank < 0;
}

[[noreturn]] void failOutputShape(const Invocation& call, const Tensor& output, int rank, const int64_t* shape) {
  fail(call, OPC_INVALID_ARGUMENT, "%s has shape %s, but must have %s", nameOf(output).text,
       shapeText(output.given->ndim, output.given->shape).text, shapeText(rank, shape).text);
}

// Takes the caller's own memory for an output. A kernel that chooses the shape must then choose the caller's.
void takeOutput(Invocation& call, Tensor& output) {
  const DLTensor& given = *output.given;
  output.blank = isBlank(given);
  output.placed = output.blank && deviceType(given) == kDLCUDA;
  if (output.placed && call.gpu == nullptr) failDevice(call, output);
  if (output.blank) return;
  checkType(call, output);
  const int rank = output.rank;
  const int64_t* const shape = output.shape;
  output.rank = given.ndim;
  output.shape = given.shape;
  checkShape(call, output);
  if (!allows(rank, shape, output)) failOutputShape(call, output, rank, shape);
  checkMemory(call, output);
}

void chooseShape(Invocation& call, Tensor& tensor, size_t rank, const int64_t* shape) {
  Tensor chosen = tensor;
  chosen.rank = static_cast<int>(rank < INT32_MAX ? rank : INT32_MAX);
  chosen.shape = shape;
  checkShape(call, chosen);
  if (!allows(tensor.rank, tensor.shape, chosen)) {
    if (!tensor.blank) failOutputShape(call, tensor, chosen.rank, shape);
    fail(call, OPC_KERNEL_FAILED, "the kernel gave %s the shape %s, but it is declared %s", nameOf(tensor).text,
         shapeText(chosen.rank, shape).text, shapeText(tensor.rank, tensor.shape).text);
  }
  auto* kept = call.arena.take<int64_t>(rank);
  for (size_t d = 0; d < rank; ++d) kept[d] = shape[d];
  tensor.rank = chosen.rank;
  tensor.shape = kept;
  makeReady(call, tensor);
}

void runStub(Invocation& call, void (*stub)(Invocation&)) {
  for (size_t i = call.first[call.op->input_count]; i < call.tensorCount; ++i) {
    if (call.tensors[i].ready) clearOutput(call, call.tensors[i]);
  }
  stub(call);
  bool strings = false;
  for (size_t i = 0; i < call.tensorCount; ++i) {
    const Tensor& tensor = call.tensors[i];
    if (i >= call.first[call.op->input_count] && !tensor.ready) {
      fail(call, OPC_KERNEL_FAILED, "the kernel did not allocate %s", nameOf(tensor).text);
    }
    strings = strings || (tensor.written && holdsStrings(call, tensor));
  }
  if (strings) copyStrings(call);
}

void runChecked(Invocation& call, const opc_value* attributes, const opc_inputs* inputs, const opc_outputs* outputs) {
  const opc_op& op = *call.op;
  size_t room = 0;
  for (size_t i = 0; i < op.output_count; ++i) {
    if (outputs == nullptr || (outputs[i].items == nullptr && outputs[i].count > 0)) {
      fail(call, OPC_INVALID_ARGUMENT, "the output %s is missing", op.outputs[i].name);
    }
    if (__builtin_add_overflow(room, outputs[i].count, &room)) throw std::bad_alloc();
  }
  Launcher launcher(call, attributes, inputs, outputs, room);
  const size_t firstOutput = call.tensorCount;
  for (size_t i = 0; i < op.output_count; ++i) {
    checkLength(call, op.outputs[i], outputs[i].count);
    launcher.addOutput(i, outputs[i].items, outputs[i].count);
  }
  auto* chosen = call.arena.take<bool>(call.tensorCount);
  for (size_t i = firstOutput; i < call.tensorCount; ++i) {
    chosen[i] = kernelChoosesShape(call.tensors[i]);
    takeOutput(call, call.tensors[i]);
  }
  checkOverlaps(call);
  for (size_t i = firstOutput; i < call.tensorCount; ++i) {
    if (!chosen[i]) makeReady(call, call.tensors[i]);
  }
  const auto stub = call.gpu != nullptr ? call.kernels().gpuStub : call.kernels().stub;
  withRunsPacked(call, [&] { stub != nullptr ? runStub(call, stub) : launcher.runKernel(); });
}

void inferChecked(Invocation& call, const opc_value* attributes, const opc_inputs* inputs, opc_tensor_infos* outputs) {
  const opc_op& op = *call.op;
  if (outputs == nullptr && op.output_count > 0) fail(call, OPC_INVALID_ARGUMENT, "the outputs are missing");
  Launcher launcher(call, attributes, inputs, nullptr, 0);
  for (size_t i = 0; i < op.output_count; ++i) {
    const uint64_t length = lengthOf(call, op.outputs[i]);
    if (static_cast<size_t>(length) != length) throw std::bad_alloc();
    const size_t room = outputs[i].items != nullptr ? outputs[i].count : 0;
    // Even without room, the first is checked.
    for (size_t item = 0; (item == 0 || item < room) && item < length; ++item) {
      Tensor tensor;
      launcher.describeOutput(tensor, i, item, nullptr);
      if (item == room) break;
      opc_tensor_info& info = outputs[i].items[item];
      info.type = tensor.type;
      info.dtype = call.info(info.type).dtype;
      info.ndim = tensor.rank;
      for (int d = 0; d < tensor.rank; ++d) info.shape[d] = tensor.shape[d];
    }
    outputs[i].count = static_cast<size_t>(length);
  }
}

[[gnu::cold]] opc_status report(const Invocation& call, opc_status status, const char* what, const char* detail = "",
                                const char* op = nullptr) {
  if (call.error != nullptr) {
    std::snprintf(call.error->message, sizeof(call.error->message), "%s: %s%s", op != nullptr ? op : call.op->name,
                  what, detail);
  }
  return status;
}

// The status of the exception that is being handled.
[[gnu::cold]] opc_status caught(const Invocation& call) {
  releaseOutputs(call);
  try {
    throw;
  } catch (const CallFailure& failure) {
    return failure.status;
  } catch (const DeviceError& error) {
    return report(call, error.status, error.message, "", error.op);
  } catch (const std::bad_alloc&) {
    return report(call, OPC_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& exception) {
    return report(call, OPC_KERNEL_FAILED, "the kernel threw an exception: ", exception.what());
  } catch (...) {
    return report(call, OPC_KERNEL_FAILED, "the kernel threw an exception");
  }
}

}  // namespace

void Arena::addBlock(size_t count, size_t size) {
  constexpr size_t kSpare = size_t{1} << 16;
  if (count > (PTRDIFF_MAX - 2 * kSpare) / size) throw std::bad_alloc();
  left_ = (count * size + kSpare) & ~size_t{7};
  void* block = ::operator new(8 + left_);
  *static_cast<void**>(block) = blocks_;
  blocks_ = block;
  next_ = static_cast<char*>(block) + 8;
}

void Arena::releaseBlocks() {
  while (void* block = blocks_) {
    blocks_ = *static_cast<void**>(block);
    ::operator delete(block);
  }
}

void fail(const Invocation& call, opc_status status, const char* format, ...) {
  char text[sizeof(opc_error::message) - 128];
  va_list values;
  va_start(values, format);
  std::vsnprintf(text, sizeof(text), format, values);
  va_end(values);
  throw CallFailure{report(call, status, text)};
}

Operand operandOf(Invocation& call, const Tensor& tensor) {
  const int ownBatch = batchRankOf(tensor);
  void* const data = tensor.ready && isEmpty(tensor) ? nullptr : tensor.data;
  bool direct = tensor.argument->more == nullptr && (ownBatch == 0 || ownBatch == call.batchRank);
  for (int d = 0; d < ownBatch; ++d) direct = direct && tensor.shape[d] != 1;
  if (direct) return {data, ownBatch == 0 ? kZeros : tensor.strides, tensor.strides + ownBatch};
  const int64_t* strides = declaredStrides(call, tensor);
  return {data, strides, strides + call.batchRank};
}

RawView viewOf(Invocation& call, const Tensor& tensor) {
  RawView view = {tensor.data, tensor.rank, tensor.shape, tensor.strides, tensor.type, call.info(tensor.type).bytes};
  const int rank = tensor.argument->rank;
  if (rank < 0) return view;
  const int batchRank = has(*tensor.argument, OPC_ARGUMENT_BATCHED) ? call.batchRank : 0;
  auto* shape = call.arena.take<int64_t>(static_cast<size_t>(batchRank) + rank);
  for (int d = 0; d < batchRank; ++d) shape[d] = call.batchSizes[d];
  for (int d = 0; d < rank; ++d) shape[batchRank + d] = declaredSize(tensor, d);
  view.rank = batchRank + rank;
  view.shape = shape;
  view.strides = declaredStrides(call, tensor) + call.batchRank - batchRank;
  return view;
}

const Scalar& sizesNamed(const Invocation& call, const char* name) {
  const Scalar* next = call.scalars + declaredAttributes(*call.op);
  for (int32_t i = 0; call.program != nullptr && i < call.program->resultCount; ++i) {
    const SizeResult& result = call.program->results[i];
    if (call.program->nodes[result.node].form >= SizeForm::BoundList && std::strcmp(result.name, name) == 0)
      return *next;
    if (!result.isSize) ++next;
  }
  fail(call, OPC_KERNEL_FAILED, "the kernel asked for %s, which is no list of sizes", name);
}

RawView allocateChosen(Invocation& call, Tensor& tensor, size_t rank, const int64_t* shape) {
  if (tensor.ready) fail(call, OPC_KERNEL_FAILED, "the kernel allocated %s twice", nameOf(tensor).text);
  chooseShape(call, tensor, rank, shape);
  clearOutput(call, tensor);
  return {tensor.data, tensor.rank, tensor.shape, tensor.strides, tensor.type, call.info(tensor.type).bytes};
}

void chooseRows(Invocation& call, int argument, int64_t count) {
  Tensor& output = call.tensor(argument);
  int64_t shape[OPC_MAX_RANK];
  for (int d = 0; d < output.rank; ++d) shape[d] = d == output.layout(0) ? count : output.shape[d];
  chooseShape(call, output, output.rank, shape);
  call.operands[argument] = operandOf(call, output);
}

opc_status readFields(const opc_op& op, const opc_field* fields, const void* attributes, opc_value* values,
                      opc_error* error) {
  size_t position = 0;
  for (const opc_field* field = fields; attributes != nullptr && field->name != nullptr; ++field, ++position) {
    if (!findAttribute(op, *field, position)) return refuseField(op, *field, error);
    values[position] = valueOfField(op.attributes[position], static_cast<const char*>(attributes) + field->offset);
  }
  return OPC_OK;
}

void writeDefaults(const opc_op& op, const opc_field* fields, void* attributes, size_t size) {
  std::memset(attributes, 0, size);
  size_t position = 0;
  for (const opc_field* field = fields; field->name != nullptr; ++field, ++position) {
    if (findAttribute(op, *field, position))
      writeDefault(op.attributes[position], static_cast<char*>(attributes) + field->offset);
  }
}

opc_status infer(const opc_op* op, const opc_value* attributes, const opc_inputs* inputs, opc_tensor_infos* outputs,
                 opc_error* error) {
  return inferSymbolic(op, nullptr, attributes, inputs, outputs, error);
}

opc_status inferSymbolic(const opc_op* op, const opc_symbols* symbols, const opc_value* attributes,
                         const opc_inputs* inputs, opc_tensor_infos* outputs, opc_error* error) {
  const StandardFloatMode mode;
  Invocation call;
  call.op = op;
  call.context = nullptr;
  call.symbols = symbols;
  call.error = error;
  try {
    inferChecked(call, attributes, inputs, outputs);
    return OPC_OK;
  } catch (...) {
    return caught(call);
  }
}

opc_status run(const opc_op* op, const opc_context* context, const opc_value* attributes, const opc_inputs* inputs,
               const opc_outputs* outputs, opc_error* error) {
  const StandardFloatMode mode;
  opc_context own;
  Invocation call;
  call.op = op;
  call.context = context != nullptr ? context : &kNoContext;
  call.error = error;
  if (call.context->size < sizeof(own)) {
    if (context->size == 0) {
      return report(call, OPC_INVALID_ARGUMENT, "the context's size is 0, but must be sizeof(opc_context)");
    }
    own = kNoContext;
    std::memcpy(&own, context, context->size);
    own.size = sizeof(own);
    call.context = &own;
  }
  opc_status status = OPC_OK;
  try {
    runChecked(call, attributes, inputs, outputs);
  } catch (...) {
    status = caught(call);
  }
  if (call.gpu != nullptr) call.gpu->leave(call);
  return status;
}

}  // namespace opc::rt
#endif  // OPC_PART_call
