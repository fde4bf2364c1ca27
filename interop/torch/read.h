// Schemas with their diagnostics: one in a string, a `.schemas` file of them, and those that `@torch` keeps.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "interop/torch/parse.h"
#include "signature/signature.h"

namespace opc::interop::torch {

// A schema, or only a name. Reports `invalid-schema` and gives nothing if PyTorch would refuse it.
std::optional<Schema> readSchema(SpelledText source, TypeVariables variables, Diagnostics& diagnostics);
// The same for a text that no file spells: all of it stands at `span`.
std::optional<Schema> readSchema(std::string_view text, Span span, Diagnostics& diagnostics);

// Reports a schema that is only a name, where arguments and results are needed.
void reportOnlyName(const Schema& schema, Diagnostics& diagnostics);

// The warnings that need nothing but the schema.
void checkSchema(const Schema& schema, Diagnostics& diagnostics);

// The schemas that have no error.
std::vector<Schema> readSchemaFile(const Sources& sources, FileId file, Diagnostics& diagnostics);
std::string writeSchemaFile(std::span<const Schema> schemas, Diagnostics& diagnostics);

// Reports the schemas that repeat a name, and leaves them out.
std::map<OpName, const Schema*> indexOf(std::span<const Schema> schemas, Diagnostics& diagnostics);
void reportDuplicate(const OpName& name, Span span, Span first, Diagnostics& diagnostics);

// The schema of `@torch(schema = ...)`, if the op has a sound one.
std::optional<Schema> keptSchema(const Signature& signature, Diagnostics& diagnostics);

}  // namespace opc::interop::torch
