// The reference evaluator. It runs a kernel one scalar at a time, shares no arithmetic with the generated code, and
// gives for each result every value that the language allows. It throws std::logic_error if the kernel breaks a promise
// of ir.h: a proven Load out of range, a read of what is unset or overwritten, an output left unset.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/ir.h"
#include "ir/reference/estimate.h"
#include "ir/reference/schedule.h"

namespace opc::ir::reference {

using Sizes = std::vector<int64_t>;

// An input's elements in row-major order: its batch first, then its dimensions as declared, whatever their `@axis`.
struct Array {
  Sizes batch;  // it broadcasts
  std::vector<constant::Bits> elements;
};

struct Arguments {
  Sizes sizes;                                       // as Signature::sizeNames
  std::vector<std::optional<AttrValue>> attributes;  // as Signature::attributes; any that the kernel reads is given
  std::vector<Array> inputs;
  Sizes batch;  // after broadcasting
};

// The text of a fault, cut where it shows a float, since those can be written in many ways.
using Message = std::vector<std::string>;

struct Prepared {
  bool valid = false;
  std::vector<Sizes> shapes;  // by buffer; if not valid, a size may be negative
  // For a search for valid arguments: how many preconditions come before the first that may fail, how many of its
  // comparisons must change, and the numbers that it is computed from.
  size_t passed = 0;
  int64_t distance = 0;
  std::vector<Number> clues;
};

struct Outcome {
  enum class Status : uint8_t {
    Succeeds,
    Refused,    // by a precondition, before anything is written
    Faults,     //
    MayFault,   // rounding decides; if it succeeds, `results` hold
    Undecided,  // it is too long, or rounding decides a size or where something is written
  };
  Status status = Status::Succeeds;
  std::vector<Message> messages;  // a kernel that fails reports one of these; empty if there are too many to keep
  // By buffer, for outputs and `ref`s, as Array::elements. None for an element of a `ref` that is left as it was.
  std::vector<std::vector<std::optional<Estimate>>> results;
};

class Evaluator {
 public:
  Evaluator(const Kernel& kernel, const Signature& signature)
      : kernel_(kernel), signature_(signature), schedule_(kernel) {}

  // Of the inputs, it needs only those of rank 0.
  Prepared prepare(const Arguments& arguments) const;
  // `steps` bounds the number of nodes computed and of elements held.
  Outcome run(const Arguments& arguments, int64_t steps) const;

 private:
  class Run;

  const Kernel& kernel_;
  const Signature& signature_;
  Schedule schedule_;
};

// Saturates at INT64_MAX.
int64_t elementCount(const Sizes& sizes);

}  // namespace opc::ir::reference
