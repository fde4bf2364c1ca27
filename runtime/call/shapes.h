// Binds the names in the shapes of inputs, and works out the shapes of outputs. While inferring, -1 is unknown.
#ifndef OPC_RUNTIME_CALL_SHAPES_H
#define OPC_RUNTIME_CALL_SHAPES_H

#include "runtime/call/broadcast.h"
#include "runtime/call/types.h"

namespace opc::rt {

inline void checkShape(const Invocation& call, const Tensor& tensor) {
  const int least = call.inferring() ? -1 : 0;
  if (tensor.rank < least || tensor.rank > OPC_MAX_RANK) {
    fail(call, OPC_INVALID_ARGUMENT, "%s has rank %d, but a rank is from 0 to %d", nameOf(tensor).text, tensor.rank,
         OPC_MAX_RANK);
  }
  if (tensor.rank > 0 && tensor.shape == nullptr) {
    fail(call, OPC_INVALID_ARGUMENT, "%s has rank %d, but its shape is null", nameOf(tensor).text, tensor.rank);
  }
  for (int i = 0; i < tensor.rank; ++i) {
    if (tensor.shape[i] >= least || call.symbols != nullptr) continue;
    fail(call, OPC_INVALID_ARGUMENT, "%s has shape %s, with a negative size", nameOf(tensor).text,
         shapeText(tensor.rank, tensor.shape, false).text);
  }
  if (!productFits<int64_t>(tensor.rank, tensor.shape, 1)) {
    fail(call, OPC_INVALID_ARGUMENT, "%s, whose number of elements overflows", hasShape(tensor).text);
  }
}

[[noreturn, gnu::cold]] inline void failRank(const Invocation& call, const Tensor& tensor, int64_t rank, bool orMore,
                                             const char* reason = "") {
  fail(call, OPC_INVALID_ARGUMENT, "%s, but %s has rank %" PRId64 "%s%s", hasShape(tensor).text,
       declaredShape(*call.op, *tensor.argument).text, rank, orMore ? " or more" : "", reason);
}

// That of a tensor with runs is checked once their lengths are known.
inline void checkRank(const Invocation& call, const Tensor& tensor) {
  const opc_argument& argument = *tensor.argument;
  const bool batched = has(argument, OPC_ARGUMENT_BATCHED);
  if (argument.rank < 0 || tensor.rank < 0 || has(argument, OPC_ARGUMENT_RUNS)) return;
  if (tensor.rank < argument.rank || (!batched && tensor.rank > argument.rank))
    failRank(call, tensor, argument.rank, batched);
}

inline const opc_argument& argumentAt(const opc_op& op, size_t i) {
  return i < op.input_count ? op.inputs[i] : op.outputs[i - op.input_count];
}

// Whether the tensor has a shape that may have unknowns.
inline bool allows(int rank, const int64_t* shape, const Tensor& tensor) {
  if (rank < 0) return true;
  if (tensor.rank != rank) return false;
  for (int d = 0; d < rank; ++d) {
    if (shape[d] >= 0 && shape[d] != tensor.shape[d]) return false;
  }
  return true;
}

// Its public functions are called in their order here. The call has only its inputs until the last.
class Shapes {
 public:
  explicit Shapes(Invocation& call) : call_(call), sizer_(call) {}

  // The program is null if every size is a name or a constant, and nothing is required.
  void bindInputs(const SizeProgram* program) {
    allocate(program);
    // One input may tell the length of a run, or a factor of a size, that another needs.
    for (bool learned = true; learned;) {
      learned = false;
      bool waiting = false;
      forEachInput([&](Tensor& tensor) {
        if (isShaped(tensor) || tensor.argument->rank < 0) return;
        const bool placed = place(tensor);
        learned = learned || placed;
        waiting = waiting || !placed;
      });
      const bool solves = program != nullptr && (program->always || call_.inferring());
      learned = (solves && solve()) || (learned && waiting);
    }
    joinBatches(call_);
    if (call_.inferring()) noteUnknowns();
  }

  // Runs the requirements and finds the declared sizes, unless that is left to the PrepareFunction.
  void compute() {
    if (call_.complete && (program_ == nullptr || !program_->always)) return;
    for (int32_t i = 0; program_ != nullptr && i < program_->requirementCount; ++i)
      sizer_.value(program_->requirements[i]);
    for (size_t i = 0; i < call_.op->input_count + call_.op->output_count; ++i) {
      const opc_argument& argument = argumentAt(*call_.op, i);
      for (int d = 0; d < argument.rank; ++d) {
        const opc_dimension& dimension = argument.dimensions[d];
        const int32_t node = nodeOf(i, d);
        call_.dimensions[firsts_[i] + d] = dimension.name >= 0               ? call_.sizes[dimension.name]
                                           : node < 0 || sizer_.isList(node) ? dimension.constant
                                                                             : sizeOf(sizer_.value(node));
      }
    }
    if (program_ == nullptr) return;
    forEachInput([&](Tensor& tensor) { checkBound(tensor); });
    passResults();
  }

  void checkInputs() {
    forEachInput([&](const Tensor& tensor) {
      for (int d = 0; isShaped(tensor) && d < tensor.argument->rank; ++d) {
        if (tensor.argument->dimensions[d].name >= 0 || listOf(*tensor.argument, d) >= 0) continue;
        const int start = tensor.layout.startOf(d);
        for (int i = start; i < tensor.layout.startOf(d + 1); ++i) {
          const int64_t size = sizeAt(tensor, i);
          const int64_t wanted = wantedSize(tensor, d, i - start);
          if (size != wanted && size >= 0 && wanted >= 0) failSize(tensor, d, wanted);
        }
      }
    });
  }

  // Gives an output the shape that its declaration asks for.
  void shapeOutput(Tensor& tensor) {
    const opc_argument& argument = *tensor.argument;
    tensor.rank = -1;
    if (argument.rank < 0) return;
    if (argument.batch_of >= 0 && call_.countOf(argument.batch_of) == 0) return makePlaceholder(tensor);
    const Tensor* const model = modelOf(tensor);
    if (model != nullptr && model->rank >= 0) {
      tensor.rank = model->rank;
      tensor.shape = model->shape;
      tensor.layout = model->layout;
      if (!isShaped(tensor)) return;
    } else if (!layOutOutput(tensor)) {
      return;
    }
    const bool modelled = model != nullptr && model->rank >= 0;
    const Layout& layout = tensor.layout;
    auto* shape = call_.arena.take<int64_t>(static_cast<size_t>(tensor.rank));
    for (int i = 0; i < layout.batchRank; ++i) shape[layout(i)] = modelled ? sizeAt(*model, i) : call_.batchSizes[i];
    for (int d = 0; d < argument.rank; ++d) {
      for (int i = layout.startOf(d); i < layout.startOf(d + 1); ++i)
        shape[layout(i)] = outputSize(tensor, d, i - layout.startOf(d), modelled ? sizeAt(*model, i) : -1);
    }
    // Wherever they stand, sizes that are all the same give that shape.
    bool alike = true;
    for (int i = 1; i < tensor.rank; ++i) alike = alike && shape[i] == shape[0];
    for (int i = 0; i < tensor.rank; ++i) {
      if (layout.vague && !alike) shape[i] = -1;
      if (modelled && layout.vague && model->shape[i] != -1) shape[i] = model->shape[i];
    }
    tensor.shape = shape;
    if (!productFits<int64_t>(tensor.rank, shape, 1)) {
      fail(call_, OPC_INVALID_ARGUMENT, "%s, whose number of elements overflows", hasShape(tensor).text);
    }
  }

 private:
  template <class Visit>
  void forEachInput(const Visit& visit) {
    for (size_t i = 0; i < call_.first[call_.op->input_count]; ++i) visit(call_.tensors[i]);
  }

  size_t positionOf(const Tensor& tensor) const {
    return tensor.isOutput ? call_.op->input_count + static_cast<size_t>(tensor.argument - call_.op->outputs)
                           : static_cast<size_t>(tensor.argument - call_.op->inputs);
  }
  int32_t nodeOf(size_t argument, int d) const {
    return program_ != nullptr ? program_->dimensions[firsts_[argument] + d] : -1;
  }
  static int32_t listOf(const opc_argument& argument, int d) {
    return argument.more != nullptr ? detailsOf(argument)[d].list : -1;
  }

  void allocate(const SizeProgram* program) {
    const opc_op& op = *call_.op;
    firsts_ = call_.arena.take<size_t>(op.input_count + op.output_count);
    size_t dimensionCount = 0;
    for (size_t i = 0; i < op.input_count + op.output_count; ++i) {
      firsts_[i] = dimensionCount;
      if (const int rank = argumentAt(op, i).rank; rank > 0) dimensionCount += rank;
    }
    call_.dimensions = call_.arena.take<int64_t>(dimensionCount);
    call_.sizes = call_.arena.take<int64_t>(op.size_count + (program != nullptr ? program->resultCount : 0));
    for (size_t i = 0; i < op.size_count; ++i) call_.sizes[i] = -1;
    call_.program = program_ = program;
    if (program == nullptr || (!program->always && !call_.inferring())) return;
    sizer_.start(*program);
    call_.lists = call_.arena.take<Terms>(static_cast<size_t>(program->listCount));
    for (int32_t i = 0; i < program->listCount; ++i) call_.lists[i] = {};
    for (size_t i = 0; i < op.input_count; ++i) {
      for (int d = 0; d < op.inputs[i].rank; ++d) {
        if (has(op.inputs[i], d, OPC_DIMENSION_EACH) && listOf(op.inputs[i], d) >= 0) startEach(i, d);
      }
    }
  }

  // The list of an `each` has an item for every tensor.
  void startEach(size_t input, int d) {
    const opc_argument& argument = call_.op->inputs[input];
    const size_t count = call_.countOf(input);
    Terms& list = call_.lists[listOf(argument, d)];
    if (list.length >= 0) return checkEachLength(argument, d, list.length, count);
    list = unknownTerms(call_, static_cast<int64_t>(count));
    if (!has(argument, d, OPC_DIMENSION_RUN)) return;
    list.runs = call_.arena.take<Terms>(count);
    for (size_t item = 0; item < count; ++item) list.runs[item] = {};
  }

  void checkEachLength(const opc_argument& argument, int d, int64_t length, uint64_t count) const {
    if (length < 0 || static_cast<uint64_t>(length) == count) return;
    fail(call_, OPC_INVALID_ARGUMENT, "%s is a list of %" PRIu64 ", but %s has %" PRId64 " sizes", argument.name, count,
         argument.dimensions[d].text, length);
  }

  // The sizes of a run that a name stands for.
  Terms& boundRun(const Tensor& tensor, int d) const {
    Terms& list = call_.lists[listOf(*tensor.argument, d)];
    if (!has(*tensor.argument, d, OPC_DIMENSION_EACH)) return list;
    checkEachLength(*tensor.argument, d, list.length, lengthOf(call_, *tensor.argument));
    return list.runs[tensor.item];
  }

  Terms wantedRun(const Tensor& tensor, int d) {
    return listOf(*tensor.argument, d) >= 0 ? boundRun(tensor, d) : sizer_.list(nodeOf(positionOf(tensor), d));
  }

  // Size number `i` of declared dimension `d`, which has one unless it is a run.
  int64_t wantedSize(const Tensor& tensor, int d, int i) {
    const opc_argument& argument = *tensor.argument;
    if (has(argument, d, OPC_DIMENSION_RUN)) return sizeOf(wantedRun(tensor, d)[i]);
    const int32_t node = has(argument, d, OPC_DIMENSION_EACH) ? nodeOf(positionOf(tensor), d) : -1;
    if (node < 0) return call_.dimensions[firsts_[positionOf(tensor)] + d];
    const Terms list = sizer_.list(node);
    checkEachLength(argument, d, list.length, lengthOf(call_, argument));
    return sizeOf(list[static_cast<int64_t>(tensor.item)]);
  }

  // With symbols, an unknown size gets one, which all that have this size then share.
  int64_t outputSize(const Tensor& tensor, int d, int i, int64_t ofModel) {
    const int64_t size = wantedSize(tensor, d, i);
    if (size != -1 || tensor.argument->dimensions[d].text[0] == '?') return size;
    const int32_t node = nodeOf(positionOf(tensor), d);
    if (ofModel != -1 || call_.symbols == nullptr || tensor.layout.vague || node < 0) return ofModel;
    if (has(*tensor.argument, d, OPC_DIMENSION_EACH)) return size;
    Term& slot = has(*tensor.argument, d, OPC_DIMENSION_RUN) ? wantedRun(tensor, d).items[i] : sizer_.remembered(node);
    if (isUnknown(slot)) slot = askHost(call_, "new", known(0));
    return sizeOf(slot);
  }

  bool isGradient() const { return call_.op->output_count > 0 && call_.op->outputs[0].batch_of >= 0; }

  // How many dimensions an input has for a run, or -1.
  int64_t lengthOfRun(const Tensor& tensor, int d) {
    const opc_argument& argument = *tensor.argument;
    if (listOf(argument, d) < 0) {
      const int32_t node = nodeOf(positionOf(tensor), d);  // no list, where a requirement rejects every call
      return sizer_.isList(node) ? sizer_.tentatively(int64_t{-1}, [&] { return sizer_.length(node); }) : -1;
    }
    const int64_t length = boundRun(tensor, d).length;
    // The gradient of an output is shaped as that is, so an empty run takes no place in it.
    if (!has(argument, d, OPC_DIMENSION_PLACED) || (length == 0 && isGradient())) return length;
    const int64_t axes = Axes(call_, detailsOf(argument)[d]).count();
    return axes >= 0 ? axes : length;
  }

  void setStarts(Tensor& tensor, const int64_t* lengths) {
    int* const starts = call_.arena.take<int>(static_cast<size_t>(tensor.argument->rank) + 1);
    starts[0] = 0;
    for (int d = 0; d < tensor.argument->rank; ++d) starts[d + 1] = starts[d] + static_cast<int>(lengths[d]);
    tensor.layout.starts = starts;
  }

  // Divides the rank of an input among its batch, its sizes and its runs. False if too little is known.
  bool measure(Tensor& tensor) {
    const opc_argument& argument = *tensor.argument;
    const bool batched = has(argument, OPC_ARGUMENT_BATCHED);
    auto* const lengths = call_.arena.take<int64_t>(static_cast<size_t>(argument.rank));
    int64_t total = 0;
    int open = batched ? 1 : 0;
    for (int d = 0; d < argument.rank; ++d) {
      lengths[d] = has(argument, d, OPC_DIMENSION_RUN) ? lengthOfRun(tensor, d) : 1;
      if (lengths[d] > OPC_MAX_RANK) failLongRun(tensor, d, lengths[d]);
      if (lengths[d] < 0) ++open;
      if (lengths[d] > 0) total += lengths[d];
      if (tensor.rank < 0 && has(argument, d, OPC_DIMENSION_RUN) && listOf(argument, d) >= 0)
        noteLength(boundRun(tensor, d), lengths[d]);
    }
    if (tensor.rank < 0) return false;
    if (tensor.rank < total || (tensor.rank > total && open == 0)) failRuns(tensor, lengths, total, open > 0);
    if (open > 1 && tensor.rank > total) return false;
    for (int d = 0; d < argument.rank; ++d) {
      if (lengths[d] < 0) lengths[d] = tensor.rank - total;
    }
    setStarts(tensor, lengths);
    return true;
  }

  void noteLength(Terms& run, int64_t length) {
    if (run.length >= 0 || length < 0) return;
    run = unknownTerms(call_, length);
    sizer_.reconsider();
  }

  // Lays an input out and binds its names, if enough is known.
  bool place(Tensor& tensor) {
    const opc_argument& argument = *tensor.argument;
    if (has(argument, OPC_ARGUMENT_RUNS) ? !measure(tensor) : tensor.rank < 0) return false;
    const int* const starts = tensor.layout.starts;
    tensor.layout.batchRank = tensor.rank - (starts != nullptr ? starts[argument.rank] : argument.rank);
    placeAxes(call_, tensor);
    for (int d = 0; d < argument.rank; ++d) {
      if (const int32_t name = argument.dimensions[d].name; name >= 0) {
        Term size = termOf(call_.sizes[name]);
        if (!unite(call_, size, termOf(sizeAt(tensor, tensor.layout.startOf(d))))) failSize(tensor, d, size.number);
        call_.sizes[name] = size.number;
      } else if (listOf(argument, d) >= 0) {
        bindList(tensor, d);
      }
    }
    sizer_.reconsider();
    return true;
  }

  void bindList(const Tensor& tensor, int d) {
    const opc_argument& argument = *tensor.argument;
    const int start = tensor.layout.startOf(d);
    Term size = termOf(has(argument, d, OPC_DIMENSION_RUN) ? 1 : sizeAt(tensor, start));
    if (has(argument, d, OPC_DIMENSION_RUN)) {
      Terms& run = boundRun(tensor, d);
      noteLength(run, tensor.layout.startOf(d + 1) - start);
      if (run.length != tensor.layout.startOf(d + 1) - start) failSize(tensor, d, -1);
      for (int i = 0; i < run.length; ++i) {
        if (!unite(call_, run.items[i], termOf(sizeAt(tensor, start + i)))) failSize(tensor, d, -1);
      }
      if (!has(argument, d, OPC_DIMENSION_EACH)) return;
      for (int i = 0; i < run.length; ++i) {
        if (!apply(call_, SizeForm::Mul, size, run[i], size)) size = kUnknown;
      }
    }
    Term& item = call_.lists[listOf(argument, d)].items[tensor.item];
    if (!unite(call_, item, size)) failSize(tensor, d, item.number);
  }

  // The node of a size that is computed, and that the input has for certain; or -1.
  int32_t equationOf(const Tensor& tensor, int d) const {
    const int32_t node = isShaped(tensor) ? nodeOf(positionOf(tensor), d) : -1;
    return node < 0 || sizer_.isList(node) || sizeAt(tensor, tensor.layout.startOf(d)) == -1 ? -1 : node;
  }

  Sizer::Solution solve(const Tensor& tensor, int d) {
    const int32_t node = tensor.argument->dimensions[d].name >= 0 ? -1 : equationOf(tensor, d);
    return node < 0 ? Sizer::Solution::Stuck : sizer_.solve(node, termOf(sizeAt(tensor, tensor.layout.startOf(d))));
  }

  // Finds the H of `2 * H` and, while inferring, what a requirement leaves no choice about. Returns whether it did.
  bool solve() {
    bool found = false;
    forEachInput([&](const Tensor& tensor) {
      for (int d = 0; d < tensor.argument->rank; ++d) found |= solve(tensor, d) == Sizer::Solution::Found;
    });
    for (int32_t i = 0; !found && call_.inferring() && i < program_->requirementCount; ++i)
      found = sizer_.solve(program_->requirements[i], known(1)) == Sizer::Solution::Found;
    return found;
  }

  // Reports an input whose names could not be bound.
  void checkBound(const Tensor& tensor) {
    const opc_argument& argument = *tensor.argument;
    if (argument.rank >= 0 && !isShaped(tensor) && !call_.inferring()) {
      fail(call_, OPC_INVALID_ARGUMENT, "%s, but nothing tells which of its dimensions are which in %s",
           hasShape(tensor).text, declaredShape(*call_.op, argument).text);
    }
    for (int d = 0; d < argument.rank; ++d) {
      if (equationOf(tensor, d) < 0 || call_.dimensions[firsts_[positionOf(tensor)] + d] != -1) continue;
      if (solve(tensor, d) != Sizer::Solution::Impossible) continue;
      fail(call_, OPC_INVALID_ARGUMENT, "%s, but in %s its size %" PRId64 " cannot be %s", hasShape(tensor).text,
           declaredShape(*call_.op, argument).text, sizeAt(tensor, tensor.layout.startOf(d)),
           argument.dimensions[d].text);
    }
    for (int d = 0; d < argument.rank && !call_.inferring(); ++d) {
      if (!has(argument, d, OPC_DIMENSION_BINDS)) continue;
      const int32_t name = detailsOf(argument)[d].binds;
      if (call_.sizes[name] >= 0) continue;
      fail(call_, OPC_INVALID_ARGUMENT, "%s, which in %s does not tell what %s is", hasShape(tensor).text,
           declaredShape(*call_.op, argument).text, call_.op->size_names[name]);
    }
  }

  // Only for inference: finds what stays unknown once every input has had its say.
  void noteUnknowns() {
    call_.complete = call_.symbols == nullptr;
    forEachInput([&](const Tensor& tensor) {
      const opc_argument& argument = *tensor.argument;
      if (has(argument, OPC_ARGUMENT_SETS_SIZES) && tensor.onHost == nullptr) call_.complete = false;
      for (int d = 0; d < argument.rank; ++d) {
        const int32_t name = has(argument, d, OPC_DIMENSION_BINDS) ? detailsOf(argument)[d].binds  //
                                                                   : argument.dimensions[d].name;
        if (name >= 0 && call_.sizes[name] < 0) call_.complete = false;
        if (listOf(argument, d) >= 0 && !isWhole(call_.lists[listOf(argument, d)])) call_.complete = false;
      }
    });
  }

  static bool isWhole(const Terms& list) {
    for (int64_t i = 0; i < list.length; ++i) {
      if (!isKnown(list[i])) return false;
    }
    return list.length >= 0;
  }

  // Adds what the program has for the kernel to the call's sizes and attributes.
  void passResults() {
    const opc_op& op = *call_.op;
    Scalar* next = call_.arena.take<Scalar>(op.attribute_count + static_cast<size_t>(program_->resultCount));
    Scalar* const all = next;
    for (size_t i = 0; i < declaredAttributes(op); ++i) *next++ = call_.scalars[i];
    int64_t* nextSize = call_.sizes + op.size_count;
    for (int32_t i = 0; i < program_->resultCount && call_.complete; ++i) {
      const SizeResult& result = program_->results[i];
      if (!sizer_.isList(result.node)) {
        const Term term = sizer_.value(result.node);
        call_.complete = isKnown(term);
        if (result.isSize) {
          *nextSize++ = term.number;
        } else {
          *next = {};
          next++->integer = term.number;
        }
        continue;
      }
      Terms list = sizer_.list(result.node);
      if (i < program_->listCount && list.length < 0) list.length = 0;  // its input is absent
      call_.complete = isWhole(list);
      auto* const words = call_.arena.take<int64_t>(call_.complete ? static_cast<size_t>(list.length) : 0);
      for (int64_t item = 0; call_.complete && item < list.length; ++item) words[item] = list[item].number;
      next++->list = {list.length, words};
    }
    if (!call_.complete && !call_.inferring()) {
      checkInputs();  // the cause is a vector that is shorter than declared
      fail(call_, OPC_INVALID_ARGUMENT, "a size cannot be worked out");
    }
    call_.scalars = all;
  }

  // The gradient of an absent input.
  static void makePlaceholder(Tensor& tensor) {
    static constexpr int64_t kEmpty[OPC_MAX_RANK] = {};
    tensor.rank = tensor.argument->rank;
    tensor.shape = kEmpty;
    tensor.layout.batchRank = 0;
  }

  bool declaredAlike(const opc_argument& a, const opc_argument& b) const {
    if (a.rank != b.rank || has(a, OPC_ARGUMENT_BATCHED) != has(b, OPC_ARGUMENT_BATCHED)) return false;
    for (int d = 0; d < a.rank; ++d) {
      if (a.dimensions[d].text[0] == '?' ||
          std::strcmp(dimensionText(*call_.op, a, d).text, dimensionText(*call_.op, b, d).text) != 0)
        return false;
    }
    return true;
  }

  // An input whose shape the output has: that of a gradient or, where an axis is unknown, one that is declared alike.
  const Tensor* modelOf(const Tensor& output) {
    const opc_argument& argument = *output.argument;
    if (argument.batch_of >= 0) return &call_.tensor(argument.batch_of, output.item);
    if (!call_.inferring() || has(argument, OPC_ARGUMENT_LIST)) return nullptr;
    const Tensor* model = nullptr;
    int batches = 0;
    forEachInput([&](const Tensor& input) {
      batches += has(*input.argument, OPC_ARGUMENT_BATCHED) ? 1 : 0;
      if (input.layout.vague && declaredAlike(*input.argument, argument)) model = &input;
    });
    return batches == 1 || !has(argument, OPC_ARGUMENT_BATCHED) ? model : nullptr;
  }

  // False if its rank is unknown.
  bool layOutOutput(Tensor& tensor) {
    const opc_argument& argument = *tensor.argument;
    const int batchRank = has(argument, OPC_ARGUMENT_BATCHED) ? call_.batchRank : 0;
    if (batchRank < 0 || (argument.batch_of >= 0 && has(argument, OPC_ARGUMENT_BATCHED))) return false;
    int64_t rank = batchRank + argument.rank;
    int64_t* const lengths = call_.arena.take<int64_t>(has(argument, OPC_ARGUMENT_RUNS) ? argument.rank : 0);
    for (int d = 0; has(argument, OPC_ARGUMENT_RUNS) && d < argument.rank; ++d) {
      lengths[d] = has(argument, d, OPC_DIMENSION_RUN) ? wantedRun(tensor, d).length : 1;
      if (lengths[d] < 0) return false;
      if (lengths[d] > OPC_MAX_RANK) failLongRun(tensor, d, lengths[d]);
      rank += lengths[d] - 1;
    }
    if (rank > OPC_MAX_RANK) {
      fail(call_, OPC_INVALID_ARGUMENT, "%s would have rank %" PRId64 ", but the most is %d", argument.name, rank,
           OPC_MAX_RANK);
    }
    if (has(argument, OPC_ARGUMENT_RUNS)) setStarts(tensor, lengths);
    tensor.rank = static_cast<int>(rank);
    tensor.layout.batchRank = batchRank;
    placeAxes(call_, tensor);
    return true;
  }

  [[noreturn, gnu::cold]] void failLongRun(const Tensor& tensor, int d, int64_t length) const {
    fail(call_, OPC_INVALID_ARGUMENT, "in %s the run %s would have %" PRId64 " sizes, but a rank is at most %d",
         nameOf(tensor).text, dimensionText(*call_.op, *tensor.argument, d).text, length, OPC_MAX_RANK);
  }

  [[noreturn, gnu::cold]] void failRuns(const Tensor& tensor, const int64_t* lengths, int64_t rank, bool orMore) const {
    Text reason;
    for (int d = 0; d < tensor.argument->rank; ++d) {
      if (!has(*tensor.argument, d, OPC_DIMENSION_RUN) || lengths[d] < 0) continue;
      const bool placed = has(*tensor.argument, d, OPC_DIMENSION_PLACED);
      reason.add("%s %s ", reason.size > 0 ? " and" : ", as",
                 placed ? Axes(call_, detailsOf(*tensor.argument)[d]).name() : tensor.argument->dimensions[d].text);
      if (placed || listOf(*tensor.argument, d) < 0) {
        reason.add("has length %" PRId64, lengths[d]);
      } else {
        reason.add("is %s", termsText(boundRun(tensor, d)).text);
      }
    }
    failRank(call_, tensor, rank, orMore, reason.text);
  }

  // `wanted` does not count for a run.
  [[noreturn, gnu::cold]] void failSize(const Tensor& tensor, int d, int64_t wanted) {
    const opc_argument& argument = *tensor.argument;
    const opc_dimension& declared = argument.dimensions[d];
    const int start = tensor.layout.startOf(d);
    Text text = hasShape(tensor).add(", but in %s its ", declaredShape(*call_.op, argument).text);
    if (has(argument, d, OPC_DIMENSION_RUN)) {
      int64_t sizes[OPC_MAX_RANK] = {};
      const int length = tensor.layout.startOf(d + 1) - start;
      for (int i = 0; i < length; ++i) sizes[i] = sizeAt(tensor, start + i);
      text.add("sizes %s must be %s", shapeText(length, sizes).text, termsText(wantedRun(tensor, d)).text);
    } else {
      text.add("size %" PRId64 " must be %" PRId64, sizeAt(tensor, start), wanted);
    }
    const bool named = declared.name >= 0 || listOf(argument, d) >= 0;
    for (const Tensor* other = call_.tensors; named && other < call_.tensors + call_.tensorCount; ++other) {
      if (other == &tensor || (has(argument, d, OPC_DIMENSION_EACH) && other->item != tensor.item)) continue;
      for (int e = 0; isShaped(*other) && e < other->argument->rank; ++e) {
        if (std::strcmp(other->argument->dimensions[e].text, declared.text) != 0) continue;
        fail(call_, OPC_INVALID_ARGUMENT, "%s, as %s is in %s", text.text, declared.text, nameOf(*other).text);
      }
    }
    fail(call_, OPC_INVALID_ARGUMENT, "%s", text.text);
  }

  Invocation& call_;
  Sizer sizer_;
  const SizeProgram* program_ = nullptr;
  size_t* firsts_ = nullptr;  // by argument: where it starts in Invocation::dimensions
};

}  // namespace opc::rt

#endif
