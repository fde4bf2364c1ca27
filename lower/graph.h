// A body with its calls inlined: one graph of scalars and arrays, in the IR's kinds. Nodes mean what they do in
// check/instance.h, and operands and sizes come before their users. Nothing is fused or placed in a loop yet, so a pass
// that derives one body from another, as reverse mode does, can work on this form and leave the rest to later passes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "check/instance.h"
#include "diagnostics/lines.h"

namespace opc::lower {

struct Term;
using TermId = Id<Term>;

enum class TermForm : uint8_t {
  Constant,
  Input,
  Attribute,
  Size,
  Index,
  Apply,
  Select,
  Convert,
  Fit,
  Bitcast,
  Subscript,
  Build,     // it may have no Index, and only give its element more dimensions
  Reduce,    //
  Require,   // the boolean operands[0]; false is a fault, with the text Graph::messages[number] and the other operands
  Provided,  // operands[0], with the faults of the other operands too
  Extent,    // operands[0] where the condition operands[1] holds, and otherwise 0; the condition's faults do not count
  // An array of zeros to which its operands, which are Parts, are added. Its free Indexes have uniform extents.
  Scatter,
  // A scalar, then the `number` indices at which it is added if they are in range, then the Indexes to loop over.
  Part,
};

struct Term {
  TermForm form;
  Kind kind = Kind::Invalid;
  Operator op{};
  Reduction reduction{};
  uint32_t number = 0;
  constant::Bits bits;
  std::vector<TermId> operands;
  std::vector<TermId> shape;
  std::string_view name;
  uint32_t line = 0;
  bool kept = false;     // its readers must see the same bits, so it is stored if it can be
  bool bounded = false;  // an Exp that is at most 1
  bool running = false;  // an Input that the updates of `ref`s read; see accumulate.cc
};

struct Graph {
  struct Tensor {
    Kind kind;
    bool present;
    std::vector<TermId> shape;  // absent for ?
    bool summed = false;        // as ir::Buffer::summed
    bool placeholder = false;   // the gradient of an absent input, which has no batch
  };
  // Sets a tensor, or the part of it that `indices` select, if `guard` is true or absent.
  struct Assignment {
    uint32_t tensor;
    std::vector<TermId> indices;
    TermId value;
    TermId guard;
    uint32_t line;
  };

  Store<Term> terms;
  std::vector<std::string> messages;    // as ir::Check::text
  std::vector<Tensor> tensors;          // the inputs, then the outputs
  std::vector<TermId> requirements;     // in order; the last say that no size of a tensor is negative
  std::vector<Assignment> assignments;  // of the outputs, then of the `ref`s in the order written
  // In a derived graph, the results of the forward op. They have the faults that count, and the assignments none.
  struct Result {
    TermId value;
    std::vector<TermId> shape;
  };
  std::vector<Result> forward;
};

// The file whose lines the generated code cites.
struct Origin {
  FileId file;
  const Lines& lines;
};

Graph inlineCalls(const check::Instance& instance, const Signature& signature, const Origin& origin);

inline bool isBatched(const Argument& argument) { return argument.shape && argument.shape->batched; }
// Whether an input that is present has `...`.
bool hasBatch(const Graph& graph, const Signature& signature);

// Text that stands for itself in an ir::Check.
std::string escapeBraces(std::string_view text);

std::string print(const Graph& graph);

}  // namespace opc::lower
