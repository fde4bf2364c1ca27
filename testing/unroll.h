// For given lengths, an op with lists of tensors is an ordinary op that has each of those tensors as an argument. That
// is what the reference evaluator reads, so it shares none of the passes that cut an op into rounds.
#pragma once

#include <map>
#include <memory>

#include "graph/graph.h"
#include "ir/ir.h"
#include "lower/lower.h"

namespace opc::testing {

using Lengths = std::map<uint32_t, int64_t>;  // by length attribute

struct Unrolled {
  // Where a tensor is in the op as it is declared.
  struct Origin {
    size_t argument;  // the inputs, then the outputs
    size_t item;
  };

  const Signature* declared;
  Lengths lengths;
  Signature signature;                // a tensor is named as in `values[2]`
  Graph graph;                        // in it, an `each S...` is one dimension
  std::vector<Origin> origins;        // by tensor
  std::unique_ptr<Unrolled> forward;  // of a derived op
  // Unrolled after it was differentiated, so that it rounds as the kernels do.
  lower::Rewritten rewritten;
  std::shared_ptr<const Signature> names;  // its terms refer to these
};

std::unique_ptr<Unrolled> unroll(const Signature& signature, const Graph& instance, const Lengths& lengths);
// What a Subject needs of the op's kernel.
ir::Kernel unrollKernel(const Unrolled& unrolled, const ir::Kernel& kernel);

// Lengths that the attributes allow, the most telling first. A requirement may reject some.
std::vector<Lengths> lengthsToTry(const Signature& signature);

}  // namespace opc::testing
