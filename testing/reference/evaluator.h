// The reference evaluator. It reads an op's typed graph as the checker built it, one scalar at a time, and gives for
// each result every value that the language allows. So it judges lowering as well as the generated code.
#pragma once

#include <map>
#include <memory>

#include "lower/lower.h"
#include "testing/reference/reader.h"

namespace opc::testing::reference {

// The sizes of each run, by tensor and declared dimension. One that cannot be worked out is left out.
using Runs = std::map<std::pair<size_t, size_t>, Sizes>;

struct Prepared {
  bool accepted = false;      // the requirements hold, and no tensor has a negative size
  bool valid = false;         // and the body has no fault that all data would meet
  std::vector<Sizes> shapes;  // by tensor: the inputs, then the outputs
  Runs runs;
  // For a search for valid arguments: how many conditions come before the first that may fail, how many of its
  // comparisons must change, and the numbers that it is computed from.
  size_t passed = 0;
  int64_t distance = 0;
  std::vector<Number> clues;
};

struct Outcome {
  enum class Status : uint8_t {
    Succeeds,
    Refused,    // by a requirement or a size, before anything is written
    Faults,     //
    MayFault,   // rounding decides, or the language leaves it open; if it succeeds, `results` hold
    Undecided,  // it is too long, or rounding decides a size
  };
  Status status = Status::Succeeds;
  std::vector<Message> messages;  // a kernel that fails reports one of these; empty if there are too many to keep
  // By tensor, for outputs and `ref`s, as Array::elements. None for an element of a `ref` that is left as it was.
  std::vector<std::vector<std::optional<Estimate>>> results;
  Number largestRounded = 0;         // the magnitude of the largest float that became a whole number
  std::map<uint32_t, int64_t> kept;  // by output with `?`, the number of its rows; for a gradient, its forward op's
};

class Evaluator {
 public:
  // With `inFloat64`, every float is a float64 whatever its kind, in the arguments too.
  Evaluator(const Graph& instance, const Signature& signature, bool inFloat64 = false)
      : Evaluator(instance, signature, inFloat64, lower::rewriteGraph(instance, signature)) {}
  Evaluator(const Graph& instance, const Signature& signature, bool inFloat64, lower::Rewritten lowered);

  // Of the inputs, it needs only those of rank 0, and the vectors that sizes read.
  Prepared prepare(const Arguments& arguments) const;
  // `steps` bounds the number of scalars computed and of elements held.
  Outcome run(const Arguments& arguments, int64_t steps) const;

 private:
  class Caller;

  // The arguments as each of the two graphs sees them. They go into `storage` if they differ.
  const Arguments& asWritten(const Arguments& arguments, Arguments& storage) const;
  const Arguments& asRewritten(const Arguments& written, Arguments& storage) const;
  void checkOpenSizes(const Arguments& arguments, Outcome& outcome) const;

  const Signature* signature_;
  const Signature* forward_;         // null unless it is derived
  std::shared_ptr<Caller> written_;  // for a derived op, its forward op
  // Gradients and stable forms exist only in the graph that lowering rewrites. Where there are some, that graph gives
  // the values, which must also be near those of the formula as written. Faults always come from `written_`.
  std::unique_ptr<const Graph> lowered_;
  std::shared_ptr<Caller> rewritten_;
  // That graph has what the host computes as further sizes and attributes.
  std::shared_ptr<const Signature> withLists_, withResults_;
  std::shared_ptr<Graph> withoutUpdates_;  // the forward op, whose faults a derived op has
  std::unique_ptr<const lower::HostSizes> hostSizes_;
  std::shared_ptr<Caller> host_;
};

// Saturates at INT64_MAX.
int64_t elementCount(const Sizes& sizes);

}  // namespace opc::testing::reference
