// Schemas to signatures of the op language.
#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "interop/torch/schema.h"
#include "signature/signature.h"

namespace opc::interop::torch {

// It keeps the schema in `torchSchema`. The op's name is one that is not `taken`, and is added to those.
Signature importSchema(const Schema& schema, std::unordered_set<std::string>& taken);

// Warns if the op has gained, lost or changed a tensor since it was imported from the schema that it keeps.
void checkStillFits(const Signature& signature, const Schema& kept, Diagnostics& diagnostics);

}  // namespace opc::interop::torch
