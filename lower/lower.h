#pragma once

#include "check/checker.h"
#include "diagnostics/diagnostic.h"
#include "ir/ir.h"
#include "lower/host_sizes.h"

namespace opc::lower {

struct Rewritten {
  Graph graph;
  bool hasStableForms;
  HostSizes host;
  std::shared_ptr<const Signature> signature;  // as ir::Kernel::signature
};

// The first half of lowering: the graph with its calls inlined and its stable forms, differentiated for a derived op.
Rewritten rewriteGraph(const Graph& instance, const Signature& signature);

// Lowers ops of the package that was checked from `file` without errors. A caller may leave out ops and instances.
// OPC_DUMP_IR prints each kernel to standard error: after the pass that it names, after `all`, or with 1 at the end.
ir::Module lowerPackage(const check::Package& package, FileId file, const Sources& sources, Diagnostics& reported);

}  // namespace opc::lower
