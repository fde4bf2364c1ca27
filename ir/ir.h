// The kernel IR. It is device-neutral: it says what each element is, and leaves order, vectors and threads to
// schedule/.
//
// A Kernel's nodes are pure scalars; operands come before their users, and equal nodes are one node. A node that uses
// an Index is a function of it. Stages run in order, and each stores values under a nest of loops. Batch elements are
// independent unless a stage stores to a buffer that they share; then they act in order, each through all its stages.
// Lowering describes one batch element. schedule/ then makes the batch a loop, and groups the stages into launches.
//
// Neighbouring stages may lie in a serial loop, which runs them all for one Step after another. Such loops nest, and
// hold no Check. A variable is a buffer that is written again and again; its Loads and Writes have a `version`.
//
// Every node is total. What the language calls a fault is a Check that lowering has put in, under the conditions in
// which the value counts; so a back end may evaluate any node early, and both sides of any Select.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "consteval/fit.h"
#include "ir/size_program.h"
#include "signature/signature.h"
#include "support/id.h"
#include "types/operator.h"

namespace opc::ir {

struct Node;
struct Buffer;
using NodeId = Id<Node>;
using BufferId = Id<Buffer>;

enum class Form : uint8_t {
  Constant,  // `bits`
  // Signature::attributes[number]. For a string it is the int64 position of the value in the attribute's set. For a
  // list it is the int64 length or, with an int64 operand, the element at that index; out of range that is 0.
  Attribute,
  Table,  // the element of `table` at the int64 operands[0]; out of range that is 0. It is never uniform or narrow
  Size,   // an int64: Signature::sizeNames[number], kBatchCount, or a number that a plan has added
  // An int64 that runs from 0 to below operands[0], which is never negative. `number` is its depth: a stage's loops
  // count from 0, and a Reduce's Indexes from one more than the deepest Index that the Reduce is a function of.
  // So many loops share one Index node, and a Reduce may bind the Index of a loop that it can be hoisted out of.
  Index,
  // The int64 that counts the steps of a serial loop, from 0 to below operands[0], which is read once and is never
  // negative. `number` is the loop's own, from 1, and greater than those of the loops around it.
  Step,
  // The int64 row-major position of the batch element. Once the batch is a loop over a run, its operand is that Index.
  Position,
  // buffer[operands], int64 each. Out of range it gives 0, unless `proven`. With a `version`, `number` is that of the
  // innermost serial loop between whose steps it may differ, or 0.
  Load,
  // `op`, on operands of one kind that is never narrow; a shift's count may be of any integer kind.
  // An integer divided by zero gives 0, and a negative count shifts as a huge one.
  // If `number` is kWholeDigits, it is a reshape's i / n or i % n, and the extent of the Index i is a multiple of n.
  Apply,
  // Condition, then, otherwise. If `number` is kForwards, it reads a `ref` as its own batch element has updated it:
  // `otherwise` is the element as it was, and `then` the value of an update that may have hit it.
  Select,
  Convert,  // as T(x) does at run time
  Bitcast,
  // `reduction` of operands[0] where the filter operands[1] is true, over the Indexes operands[2...], the outermost
  // first. An extent may use outer indices or data. ArgMax and ArgMin count positions in row-major order, the
  // filtered ones too, and give -1 for nothing. Mean divides by the number of elements that pass the filter.
  // A Sum or Mean may add a product of floats unrounded, unless `number` is kRoundsTerms.
  Reduce,
};

inline constexpr uint32_t kBatchCount = UINT32_MAX;
inline constexpr uint32_t kRoundsTerms = 1;
inline constexpr uint32_t kForwards = 1;
inline constexpr uint32_t kWholeDigits = 1;

struct Node {
  Form form;
  Kind kind = Kind::Invalid;  // never untyped, word-sized or quantized
  Operator op{};
  Reduction reduction{};
  // A Load whose indices are in range for every value of its Indexes, whatever guards it, once the preconditions have
  // passed. (A Reduce's Indexes take values only while the Indexes that the Reduce is a function of have some.)
  bool proven = false;
  // A Load from a `ref` without `...` that sees what has been written so far. Any other sees the `ref` as at the call.
  bool running = false;
  uint32_t number = 0;
  // Of a Load from a variable: it comes after the Writes of this version or an earlier one, and before the others.
  uint32_t version = 0;
  BufferId buffer;
  constant::Bits bits;
  std::vector<NodeId> operands;
  // For the reader of generated code.
  std::string name;
  uint32_t line = 0;
  constant::Table table;
};

// A set of an op's outputs, with a bit for each. Work that serves only some of them is left out of a call that wants
// none of those. No call can do without the last bit.
using Outputs = uint64_t;
inline constexpr Outputs kAlways = UINT64_MAX;

struct Buffer {
  enum class Role : uint8_t {
    Input,      // a `ref` input is stored to as well
    Output,     //
    Temporary,  // lives for one batch element, or as a table for the call
    Snapshot,   // a copy of the `ref` input `argument`, which has no `...`, as it was at the call
  };
  Role role;
  std::string name;
  Kind kind = Kind::Invalid;  // as stored, a quantized kind as its integer; Invalid if the kernel does not fix it
  uint32_t argument = 0;      // its position among the signature's inputs or outputs
  bool present = true;
  bool batched = false;
  // An output of a gradient op that batch elements may share, as they do its input. It starts at zero and is never
  // read. Its Writes accumulate values of the wide kind, which are added in any order and rounded once. If it is
  // batched or has rank 0, it has at most one Write, which is of every element.
  bool summed = false;
  // It is summed and wide, has no batch and a rank of 1 or more, and starts with what earlier calls have added to it.
  bool continues = false;
  // Without the batch; absent for ?. Sizes use no Index or Reduce, and load only rank-0 inputs without `...`.
  std::vector<NodeId> shape;
  uint32_t step = 0;         // the number of the innermost serial loop whose every step fills it anew, or 0
  Outputs serves = kAlways;  // lowering sets it for Outputs, and a device's plan for the rest

  bool isArgument() const { return role == Role::Input || role == Role::Output; }
};

// A fault if `failed` is true. Its message is `text` with each {} replaced by a value; {{ and }} are braces.
// The text does not name the op.
struct Check {
  NodeId failed;
  std::string text;
  std::vector<NodeId> values;
  uint32_t line = 0;
};

// What the device's runtime does, in place, to each row of a Temporary once a stage has filled it. A row runs along the
// last dimension. No Load sees the buffer before that.
enum class Routine : uint8_t {
  None,
  Scan,          // each element becomes the Write's `reduction` of it and all before it
  BackwardScan,  // or of it and all after it
  // The rows hold int64 keys. The first few become the positions of the least keys, equal ones in their order. The
  // Write's `spare` is an int64 Temporary with kSpareWords for each of those, and its first size is their count.
  Order,
};
inline constexpr int64_t kSpareWords = 8;

// buffer[indices] = value, or += it, if `guard` is true or absent. The guard covers the indices' range.
struct Write {
  BufferId buffer;
  std::vector<NodeId> indices;
  NodeId value;
  NodeId guard;
  bool accumulate = false;  // what is added to one element is summed as a Reduce sums, in any order
  uint32_t line = 0;
  Reduction reduction = Reduction::Sum;  // or Max or Min, for a back end that accumulates those too
  BufferId excess;                       // where a back end keeps the rounding error of each sum, if it does
  uint32_t version = 0;                  // of a variable; a later Write of it has a greater one
  Routine routine = Routine::None;
  BufferId spare;

  bool hasRoutine() const { return routine != Routine::None; }
};

// In each iteration, every operand is read before anything is written. An iteration never reads what another
// writes, and two write one element only through indices other than the stage's own Indexes; then they act in order.
// The first failing check, by iteration and then by position, ends the call.
struct Stage {
  std::vector<NodeId> loops;  // Indexes, the outermost first
  std::vector<Check> checks;
  std::vector<Write> writes;
  uint32_t launch = 0;        // all batch elements finish one launch before any starts the next
  std::vector<NodeId> steps;  // those of the serial loops that it lies in, the outermost first
  NodeId stop;                // if this is true, the innermost of those ends here; such a stage has nothing else
};

// Whether the stage lies in a serial loop, or writes a variable.
inline bool hasState(const Stage& stage) {
  return !stage.steps.empty() || std::ranges::any_of(stage.writes, &Write::version);
}
inline bool hasRoutine(const Stage& stage) { return std::ranges::any_of(stage.writes, &Write::hasRoutine); }
inline bool shareSerialLoop(const Stage& a, const Stage& b) {
  return !a.steps.empty() && !b.steps.empty() && a.steps[0] == b.steps[0];
}

struct Phase;
struct Round;

struct Kernel {
  std::vector<Kind> types;  // for each attribute, the kind that it stands for, or Invalid
  Store<Node> nodes;
  Store<Buffer> buffers;  // the signature's inputs, then its outputs, then the rest
  // Run in order before anything is written, even for an empty batch; their nodes are restricted as sizes are.
  // They cover the `require`s, and that no size computed in `shape` or for a loop is negative or overflows.
  std::vector<Check> preconditions;
  std::vector<Stage> stages;  // none if the op has no body
  // Once it is a loop: its Index, of depth 0. Each `batched` buffer then has a batch element as its first subscript.
  NodeId batch;
  // An op that reduces over its batch, or has an output with `?`, has these in place of stages. Its Temporaries then
  // last for the whole call, and pass from one phase to the next; a `batched` one has room for every element. Its
  // preconditions include theirs.
  std::vector<Phase> phases;
  SizeProgram sizes;
  // If that has results: the op's signature with them as further sizes and attributes, which the nodes then count in.
  std::shared_ptr<const Signature> signature;
  // An op with lists of tensors has these in place of stages. It lacks the sizes that differ within a list.
  std::vector<Round> rounds;
};

// It has one more size than its op: the number of batch elements.
struct Phase {
  Signature signature;
  Kernel kernel;
  std::vector<BufferId> operands;  // for each of its arguments, the op's buffer
  bool once = false;               // it has no batch
  BufferId count;                  // if it fills an output with `?`: the op's buffer that has that size, its last one
};

// These three are as in runtime/call/rounds.h.
struct RoundOperand {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t tensor = kNone;
  int axis = -1;
  bool isRow = false;
  bool boxed = false;
};

struct EachSize {
  uint32_t argument = RoundOperand::kNone;
  uint32_t dimension = 0;

  bool operator==(const EachSize&) const = default;
};

struct Round {
  Signature signature;
  Kernel kernel;
  std::optional<Kernel> flat;
  std::optional<uint32_t> list;
  bool batched = false;
  std::vector<RoundOperand> operands;
  std::vector<EachSize> sizes;
  std::optional<uint32_t> batchOf;

  bool adds() const { return std::ranges::any_of(kernel.buffers, &Buffer::continues); }
};

struct Op {
  Signature signature;
  // Without a body, a kernel fixes only the types and optional inputs that sizes and requirements depend on.
  std::vector<Kernel> kernels;
  bool takesUnwanted = false;  // as its last attribute, which no kernel counts among its own
};

struct Module {
  std::string package;
  std::string doc;
  std::string sourceName;  // the file's name without its folder
  std::vector<Op> ops;
};

}  // namespace opc::ir
