// Takes what the host computes out of a graph. It becomes a SizeProgram, whose results are further sizes and attributes
// of the kernel. So no later pass meets a list or a reduction in a size.
#pragma once

#include "graph/graph.h"
#include "ir/size_program.h"

namespace opc::lower {

// A size or a requirement that only the host computes is past a limit, or has complex numbers.
struct SizeTooComplex {
  Span span;
};

struct HostSizes {
  ir::SizeProgram program;
  // For the reference evaluator: the graph as it was, and the terms of the results that follow the bound lists.
  Graph graph;
  TermIds terms;
};

// `body` is the graph's signature, with its size lists as attributes. `op` is that of the op being lowered, which may
// be the graph's gradient.
HostSizes separateHostSizes(Graph& graph, const Signature& body, const Signature& op);

// The signature as a kernel sees it. Its sizes start with those of `op`.
Signature withResults(Signature signature, const Signature& op, const ir::SizeProgram& program);

}  // namespace opc::lower
