// The typed graph of an op or a func, for one choice of types. The checker builds it, and lowering rewrites it.
//
// A graph describes one batch element, with every conversion explicit. A term is a scalar or an array, and its operands
// and sizes come before it. Terms are pure, and a run-time fault belongs to the value: it counts only if that value
// reaches a write or a requirement without being discarded by a Select, &&, || or a filter. A run-time `if` has become
// Selects and guards. Nothing is fused or placed in a loop.
//
// A variable is a term for each value that it has. A Store or a Loop makes such a value as a whole, so each of its
// elements has the faults of all that was stored. Lowering works out which values can share one buffer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "consteval/fit.h"
#include "diagnostics/source.h"
#include "signature/signature.h"
#include "support/id.h"
#include "types/operator.h"

namespace opc {

struct Term;
using TermId = Id<Term>;
using TermIds = std::vector<TermId>;

enum class TermForm : uint8_t {
  Constant,  // `bits`
  Input,     // input or func parameter number `number`
  // Attribute number `number`. For a string it is the int64 position of the value in the attribute's set. For a list
  // it is the int64 length or, with an int64 operand, the element at that index, which may be out of range: a fault.
  Attribute,
  Table,  // the element of `table` at the int64 operands[0], or 0 if that is out of range; its kind is never narrow
  Size,   // Signature::sizeNames[number], an int64
  Index,  // an int64 that runs from 0 to below operands[0], under a Build, Reduce or Part that binds it

  // These five work element by element. An operand of lower rank stands for the trailing dimensions.
  Apply,    // `op`, on operands of one kind that is never narrow; a shift's count may be of any integer kind
  Select,   // condition, then, otherwise
  Convert,  // as T(x) does at run time
  Fit,      // a weak value takes a type: as Convert, but a finite value beyond the kind's range is a fault
  Bitcast,

  Subscript,  // array, then int64 scalars: as many as its rank, or fewer
  // Element (a scalar or an array), then Indexes, the outermost first. With none, it only gives the element its shape.
  Build,
  // `reduction` of a scalar element, then a filter, then Indexes, the outermost first. An extent may be data, and
  // negative.
  Reduce,

  // These two take a vector, and each of their elements has the faults of all of it.
  Scan,   // the running `reduction` of it: Sum, Prod, Max or Min. If `number` is kReversed, a Sum from the end
  Order,  // the first int64 positions of its stable order: ascending with NaN last, or if kReversed descending

  // An int64 that counts the steps of the Loop that binds it, from 0 to below operands[0], which may be negative.
  Step,
  Carried,  // the variable `number` of a Loop at the start of a step: that Loop's Step, then the first value
  // A Step, a condition that ends the loop after the step, and for each variable its Carried and its value after the
  // step. It has no value of its own. If `number` is kStepsApart, step i sets row i of each variable, and only that
  // row has its faults.
  Loop,
  Final,  // the variable `number` after the Loop operands[0]
  // An array with some elements replaced: the array, a guard, a scalar, the `number` indices of its place, then the
  // Indexes to loop over, which the guard does not use. No two of their steps reach one element, unless it `adds`.
  Store,
  Blank,  // an array whose elements mean nothing until a Store sets them; none is set twice

  Position,  // the int64 row-major position of this element in the batch
  // `reduction` over the batch, element by element: of operands[0], where the filter operands[1] is true. Any further
  // operands are there for their faults, which always count. It is shared, has a uniform shape, and uses no Index or
  // Step. With no operands it is the int64 number of batch elements.
  Total,

  // These three are for lists of tensors; see graph/lists.h. A Join and a Cut use no Index or Step.
  Item,  // the int64 position in the lists whose length is the attribute `number`
  // operands[0] at every position of the Item operands[1]: concatenated along dimension `number`, or stacked there if
  // that has a lower rank. Its faults count if any result depends on it. If `number` is kUncut it takes a Part, and a
  // Scatter adds that for each tensor.
  Join,
  Cut,  // the reverse: the piece of operands[0] for the Item operands[1], or all of it if `number` is kUncut

  // Inlining removes these two.
  Call,    // Graph::calls[number]; it has no value of its own
  Result,  // output number `number` of the Call operands[0]

  Require,  // the boolean operands[0]; false is a fault, with the text Graph::messages[number] and the other operands
  // operands[0], with the faults of the other operands too. If `number` is kByHost, that is a scalar or an int64 vector
  // which the host computes before the kernel starts; so a scalar counts as uniform. Lowering takes those out.
  Provided,

  // Only lowering makes these, but that a Total may sum a Scatter.
  Extent,  // operands[0] where the condition operands[1] holds, and otherwise 0; the condition's faults do not count
  // An array of zeros to which its operands, Parts or Joins of them, are added. Its free Indexes have uniform extents.
  Scatter,
  // A scalar, then the `number` indices at which it is added if they are in range, then the Indexes to loop over.
  Part,
};

inline constexpr uint32_t kStepsApart = 1;
inline constexpr uint32_t kReversed = 1;
inline constexpr uint32_t kUncut = UINT32_MAX;
inline constexpr uint32_t kSpreads = 1;  // the `number` of a Provided through which batch elements read a shared value
inline constexpr uint32_t kByHost = 2;

struct Term {
  TermForm form;
  Kind kind = Kind::Invalid;  // never untyped or word-sized; after inlining, a quantized kind is its integer
  Operator op{};
  Reduction reduction{};
  bool covered = false;   // a Subscript that is in range wherever it counts, unless a Require fails too
  bool reshapes = false;  // the Subscript that is the element of a reshape, or the arithmetic of its indices
  bool joins = false;     // a Select on `index < start` that picks between the parts of a concat or a stack
  bool kept = false;      // its readers must see the same bits, so it is stored if it can be
  bool bounded = false;   // an Exp that is at most 1, or a size that is data and a Clamp below a uniform one
  bool running = false;   // an Input that the updates of `ref`s read; any other is as it was at the call
  bool inPlace = false;   // an Input that Stores change where it lies; it shows what earlier batch elements have left
  bool adds = false;      // a Store that adds to its elements, in order
  bool quiet = false;     // a Store, a Loop or a Total of a gradient's: the faults of what it takes do not count
  uint32_t number = 0;
  uint32_t updatesBefore = 0;  // of an Input: how many updates of it are written before its readers
  constant::Bits bits;
  TermIds operands;
  TermIds shape;  // int64 sizes; none for a scalar
  Span span;
  std::string_view name;  // the author's name for it, if it has one
  constant::Table table;
};

struct Graph {
  // The callee's Input i is the Call's operands[i], its Attribute i is attributes[i] and its Size i is sizes[i]. Each
  // has the kind that the callee expects, and is absent where the callee has no use for it.
  // An operand may have more dimensions than the callee's input. The extra, leading ones are the last few of `batch`,
  // and each Result has the whole of `batch` in front: so funcs apply element by element and ops row by row.
  // A requirement of the callee that fails is a fault of the Results.
  struct Call {
    const Graph* callee;
    TermIds attributes;
    TermIds sizes;
    TermIds batch;
  };

  // Inlining makes the condition a Require, which has the message.
  struct Requirement {
    TermId condition;
    std::string message;
    Span span;
  };

  struct Tensor {
    Kind kind = Kind::Invalid;  // Invalid if the graph does not fix it
    bool present = true;
    TermIds shape;             // one for each Dimension of the signature; absent for ?
    bool summed = false;       // as ir::Buffer::summed
    bool placeholder = false;  // the gradient of an absent input, which has no batch and no result
    bool once = false;         // an output that is set once for the whole batch, even an empty one
    TermId kept;               // of an output with `?`: how many rows it has. `shape` and the result have room for more
    // Empty, or for each Dimension that is a run: its int64 vector. `shape` has the product of that.
    TermIds lists;
  };

  // Sets a `ref` input, or the part of it that `indices` select, if `guard` is true or absent.
  struct Update {
    uint32_t input;
    TermIds indices;
    TermId value;
    TermId guard;
    Span span;
    bool inPlace = false;  // `value` is the last of the Stores to an Input that is so; the `ref` has no other Update
    bool once = false;     // it is made once for the whole batch
  };

  struct Array {
    TermId value;
    TermIds shape;
    bool once = false;
  };

  // The op whose gradient this one is.
  struct Forward {
    const Graph* graph = nullptr;
    const Signature* signature = nullptr;
  };

  std::string_view name;
  // For each attribute of the signature, the kind that it stands for, or Invalid. Without a body, an op is
  // instantiated only over the types and optional inputs that its sizes and requirements depend on.
  std::vector<Kind> types;
  Store<Term> terms;
  std::vector<Call> calls;            // no chain of calls has a limit but Limits::kOperations
  std::vector<std::string> messages;  // as ir::Check::text
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  // The author's, in order, and then that sizes which meet in the body are equal; after inlining, also that no size of
  // a tensor is negative. Those known to hold are left out.
  std::vector<Requirement> requirements;
  // The value of each output, of its kind. It may have a lower rank, as an operand may. Empty without a body.
  TermIds results;
  std::vector<Update> updates;  // in the order written

  // For a derived op the checker gives only this, the types and the kinds of the tensors.
  Forward forward;
  // Once that is differentiated, its results. They have the faults that count, and `results` have none.
  std::vector<Array> forwardResults;
};

// The Indexes that a Build, Reduce, Part or Store binds.
inline std::span<const TermId> boundIndexes(const Term& term) {
  if (term.form == TermForm::Build) return std::span(term.operands).subspan(1);
  if (term.form == TermForm::Reduce) return std::span(term.operands).subspan(2);
  if (term.form == TermForm::Part) return std::span(term.operands).subspan(1 + term.number);
  if (term.form == TermForm::Store) return std::span(term.operands).subspan(3 + term.number);
  return {};
}

inline bool isByHost(const Term& term) { return term.form == TermForm::Provided && term.number == kByHost; }
inline bool takesRow(const Term& term) { return term.form == TermForm::Scan || term.form == TermForm::Order; }
inline bool counts(const Term& term) { return term.form == TermForm::Index || term.form == TermForm::Step; }

// The parts of a Store and of a Loop.
inline std::span<const TermId> placeOf(const Term& store) { return std::span(store.operands).subspan(3, store.number); }
inline uint32_t variableCount(const Term& loop) { return static_cast<uint32_t>(loop.operands.size() / 2) - 1; }
inline TermId carriedOf(const Term& loop, size_t variable) { return loop.operands[2 + 2 * variable]; }
inline TermId nextOf(const Term& loop, size_t variable) { return loop.operands[3 + 2 * variable]; }

// Whether the term is the value of a variable that lies in memory, and no function of its coordinates.
inline bool isResident(const Term& term) {
  return term.form == TermForm::Carried || term.form == TermForm::Final || term.form == TermForm::Store || term.inPlace;
}

// Calls `visit` with each TermId that the update holds, by reference. Some may be absent.
template <class UpdateType, class Visit>
void forEachTermOfUpdate(UpdateType& update, Visit visit) {
  std::ranges::for_each(update.indices, visit);
  visit(update.value);
  visit(update.guard);
}

// Likewise for all that the graph holds outside its terms and calls.
template <class GraphType, class Visit>
void forEachRootTerm(GraphType& graph, Visit visit) {
  for (auto* tensors : {&graph.inputs, &graph.outputs}) {
    for (auto& tensor : *tensors) {
      std::ranges::for_each(tensor.shape, visit);
      std::ranges::for_each(tensor.lists, visit);
      visit(tensor.kept);
    }
  }
  for (auto& requirement : graph.requirements) visit(requirement.condition);
  std::ranges::for_each(graph.results, visit);
  for (auto& update : graph.updates) forEachTermOfUpdate(update, visit);
  for (auto& result : graph.forwardResults) {
    visit(result.value);
    std::ranges::for_each(result.shape, visit);
  }
}

}  // namespace opc
