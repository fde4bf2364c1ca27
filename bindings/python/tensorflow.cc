// --for tensorflow. runtime/python/tensorflow/ registers the ops from their tables, and _tensorflow.py calls them.
#include "backend/quote.h"
#include "bindings/python/forwarding.h"

namespace opc::bindings::python {
namespace {

// What an opaque element holds is TensorFlow's own business.
bool hasKind(Kind kind) { return !is(kind, kOpaque); }

std::vector<Parameter> keywords(const Signature& /*signature*/) { return {Parameter{"name", "_rt.Name", "None"}}; }

// The OpDef has the default.
std::string dtypeLiteral(Kind /*kind*/) { return ""; }

}  // namespace

Package tensorFlowPackage(const Interface& interface, Diagnostics& diagnostics) {
  Refusals refusals("The TensorFlow binding", interface.module, hasKind, diagnostics);
  for (const ir::Op& op : interface.module.ops) {
    for (const Argument& input : op.signature.inputs) {
      if (input.optional && isList(op.signature, input))
        refusals.refuse(op.signature, input.span, "it has no optional lists");
    }
  }
  const Dialect dialect = {.input = "_rt.TensorLike",
                           .tensor = "_rt.Tensor",
                           .dtype = "_rt.DTypeLike",
                           .dtypeLiteral = dtypeLiteral,
                           .globals = {"_tensorflow"},
                           .locals = {"name"}};
  return forwardingPackage(interface, {"tensorflow", dialect, keywords}, refusals);
}

}  // namespace opc::bindings::python
