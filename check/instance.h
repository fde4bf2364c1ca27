// An op or func as checked for one choice of types: a typed graph in which every conversion is explicit.
//
// The graph describes one batch element. A node is a scalar or an array, and its operands come before it. Nodes are
// pure, and a run-time fault belongs to the value: it counts only if that value reaches a write or a requirement
// without being discarded by a Select, &&, || or a filter. A run-time `if` has become Selects and guards.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "consteval/fit.h"
#include "diagnostics/source.h"
#include "signature/signature.h"
#include "support/id.h"
#include "types/operator.h"

namespace opc::check {

struct Node;
using NodeId = Id<Node>;

enum class Form : uint8_t {
  Constant,  // `bits`
  Input,     // input or func parameter number `number`, as it was at the call
  // Attribute number `number`. For a string it is the int64 position of the value in the attribute's set. For a list
  // it is the int64 length or, with an int64 operand, the element at that index, which may be out of range: a fault.
  Attribute,
  Size,   // Signature::sizeNames[number], an int64
  Index,  // an int64 that runs from 0 to below operands[0]; exactly one Build or Reduce binds it

  // These five work element by element. An operand of lower rank stands for the trailing dimensions.
  Apply,    // `op`, on operands of one kind that is never narrow; a shift's count may be of any integer kind
  Select,   // condition, then, otherwise
  Convert,  // as T(x) does at run time
  Fit,      // a weak value takes a type: as Convert, but a finite value beyond the kind's range is a fault
  Bitcast,

  Subscript,  // array, then int64 scalars: as many as its rank, or fewer
  Build,      // element (a scalar or an array), then Indexes, the outermost first
  Reduce,     // `reduction` of a scalar element, then a filter, then Indexes, the outermost first
  Call,       // Instance::calls[number]; it has no value of its own
  Result,     // output number `number` of the Call operands[0]
};

struct Node {
  Form form;
  Kind kind = Kind::Invalid;  // never untyped or word-sized
  Operator op{};
  Reduction reduction{};
  // A scalar that depends only on constants, sizes, attributes and rank-0 inputs without `...`, and on no Reduce.
  // Every size is uniform, and so is the extent of a Build's Index. That of a Reduce's need not be; it may be negative.
  bool uniform = false;
  uint32_t number = 0;
  constant::Bits bits;
  std::vector<NodeId> operands;
  std::vector<NodeId> shape;  // int64 sizes; none for a scalar
  Span span;
  std::string_view name;  // the author's name for it, if it has one
};

struct Instance;

// The callee's Input i is the Call's operands[i], its Attribute i is attributes[i] and its Size i is sizes[i]. Each has
// the kind that the callee expects, and is absent where the callee has no use for it.
// An operand may have more dimensions than the callee's input. The extra, leading ones are the last few of `batch`,
// and each Result has the whole of `batch` in front: so funcs apply element by element and ops row by row.
// A requirement of the callee that fails is a fault of the Results.
struct Call {
  const Instance* callee;
  std::vector<NodeId> attributes;
  std::vector<NodeId> sizes;
  std::vector<NodeId> batch;
};

struct Requirement {
  NodeId condition;  // uniform
  std::string message;
  Span span;
};

struct Tensor {
  Kind kind = Kind::Invalid;  // Invalid if the instance does not fix it
  bool present = true;
  std::vector<NodeId> shape;  // one per Dimension of the signature; absent for ?
};

// Sets a `ref` input, or the part of it that `indices` select, if `guard` is true or absent.
struct Update {
  uint32_t input;
  std::vector<NodeId> indices;
  NodeId value;
  NodeId guard;
  Span span;
};

struct Instance {
  std::string_view name;
  // For each attribute of the signature, the kind that it stands for, or Invalid. Without a body, an op is
  // instantiated only over the types and optional inputs that its sizes and requirements depend on.
  std::vector<Kind> types;
  Store<Node> nodes;
  std::vector<Call> calls;  // no chain of calls has a limit but Limits::kOperations
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  // The author's, in order, and then that sizes which meet in the body are equal. Those known to hold are left out.
  std::vector<Requirement> requirements;
  // The value of each output, of its kind. It may have a lower rank, as an operand may. Empty without a body.
  std::vector<NodeId> results;
  std::vector<Update> updates;  // in the order written

  // An instance of a derived op has only types, and the kinds of its tensors. Lowering differentiates this one.
  struct Forward {
    const Instance* instance = nullptr;
    const Signature* signature = nullptr;
  };
  Forward forward;
};

}  // namespace opc::check
