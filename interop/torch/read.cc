#include "interop/torch/read.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "diagnostics/codes/source.h"
#include "diagnostics/codes/tensorflow.h"
#include "diagnostics/codes/torch.h"
#include "interop/cursor.h"
#include "interop/torch/repair.h"
#include "interop/wide_text.h"

namespace opc::interop::torch {
namespace {

SpelledText spelledAt(std::string_view text, Span span) {
  SpelledText source;
  source.append(text, span);
  source.append("", {span.file, span.end - std::min<uint32_t>(1, span.end - span.begin), span.end});
  return source;
}

std::optional<Schema> readWhole(SpelledText source, Diagnostics& diagnostics) {
  std::optional<Schema> schema = readSchema(std::move(source), TypeVariables::Allowed, diagnostics);
  if (!schema || !schema->isOnlyName) return schema;
  reportOnlyName(*schema, diagnostics);
  return std::nullopt;
}

const Parameter* firstTensor(const Schema& schema) {
  const auto found =
      std::ranges::find_if(schema.arguments, [](const Parameter& each) { return holds(each.type, "Tensor"); });
  return found != schema.arguments.end() ? &*found : nullptr;
}

bool hasNoEffect(const Schema& schema) {
  return schema.results.empty() && !schema.moreResults && firstTensor(schema) != nullptr &&
         std::ranges::none_of(schema.arguments, [](const Parameter& each) { return each.isMarkedWritten(); });
}

// A name such as `out` says which tensor was meant to be marked.
const Parameter& likelyWritten(const Schema& schema) {
  for (const Parameter& each : schema.arguments) {
    if (holds(each.type, "Tensor") && (each.name.starts_with("out") || each.name.ends_with("out"))) return each;
  }
  return *firstTensor(schema);
}

}  // namespace

std::optional<Schema> readSchema(SpelledText source, TypeVariables variables, Diagnostics& diagnostics) {
  const std::string& text = source.bytes();
  if (text.starts_with("aten::") || text.starts_with("prim::")) variables = TypeVariables::Allowed;
  const std::vector<Token> tokens = tokenize(text);
  Parsed parsed = parse(text, tokens, variables);
  if (parsed.unexpected) parsed.faults[0].edit = findRepair(text, tokens, *parsed.unexpected, variables);
  for (Fault& fault : parsed.faults) {
    Diagnostic& error =
        diagnostics.report(source.span(fault.range.begin, fault.range.end),
                           fault.isPastLimit ? code::kLimitExceeded : code::kInvalidSchema, std::move(fault.message));
    if (fault.edit) correct(error, source, *fault.edit);
  }
  if (!parsed.faults.empty()) return std::nullopt;
  parsed.schema.source = std::move(source);
  return std::move(parsed.schema);
}

std::optional<Schema> readSchema(std::string_view text, Span span, Diagnostics& diagnostics) {
  SpelledText source;
  source.appendUnspelled(text, span);
  return readWhole(std::move(source), diagnostics);
}

void reportOnlyName(const Schema& schema, Diagnostics& diagnostics) {
  correct(diagnostics.report(schema.span(), code::kInvalidSchema, "this is only a name, and a schema is needed"),
          schema.source, {schema.nameRange, fmt::format("{}(Tensor x) -> Tensor", schema.text(schema.nameRange))},
          "add the arguments and results, as in")
      .fix.reset();
}

void checkSchema(const Schema& schema, Diagnostics& diagnostics) {
  std::unordered_map<std::string_view, const Parameter*> named;
  for (const Parameter& argument : schema.arguments) {
    const auto [first, isNew] = named.emplace(argument.name, &argument);
    if (isNew) continue;
    Diagnostic& warning =
        diagnostics
            .report(schema.span(argument.nameRange), code::kDuplicateArgument,
                    fmt::format("{} has two arguments called {}", schema.name.qualified(), argument.name))
            .related(schema.span(first->second->nameRange), "the first")
            .note("torch.compile passes arguments by name, so both would get one value");
    correct(warning, schema.source, {argument.nameRange, argument.name + "2"}, "rename it, as in");
  }
  if (!hasNoEffect(schema)) return;
  const Parameter& tensor = likelyWritten(schema);
  Diagnostic& warning =
      diagnostics
          .report(schema.span(), code::kNoEffect,
                  fmt::format("{} returns nothing and marks no tensor as written", schema.name.qualified()))
          .note("torch.compile drops such a call");
  if (const std::optional<Edit> edit = markAsWritten(schema, tensor))
    correct(warning, schema.source, *edit, "mark each tensor that it writes, as in").fix.reset();
}

std::vector<Schema> readSchemaFile(const Sources& sources, FileId file, Diagnostics& diagnostics) {
  const std::string& text = sources[file].text;
  if (isWide(text)) {
    diagnostics.add(wideTextFault(file, text));
    return {};
  }
  std::vector<Schema> schemas;
  std::map<OpName, Span> seen;
  TextCursor cursor(text);
  const auto isInLine = [](char c) { return c != '\n' && c != '\r'; };
  for (cursor.take(kByteOrderMark), cursor.skipBlanks(); !cursor.atEnd(); cursor.skipBlanks()) {
    const auto begin = static_cast<uint32_t>(cursor.offset());
    const std::string_view line = withoutTrailingBlanks(cursor.takeWhile(isInLine));
    if (line.starts_with('#')) continue;
    std::optional<Schema> schema =
        readWhole(spelledAt(line, {file, begin, static_cast<uint32_t>(begin + line.size())}), diagnostics);
    if (!schema) continue;
    if (schema->name.space.empty()) {
      correct(diagnostics.report(schema->span(), code::kInvalidSchema, "a schema in a file needs a namespace"),
              schema->source, {schema->nameRange, "my_ops::" + schema->name.name}, "name it, as in")
          .fix.reset();
    } else if (const auto [first, isNew] = seen.emplace(schema->name, schema->span()); !isNew) {
      reportDuplicate(schema->name, schema->span(), first->second, diagnostics);
    } else {
      schemas.push_back(std::move(*schema));
    }
  }
  return schemas;
}

// A baseline records what is, so it is no place for the warnings that its source gets.
std::string writeSchemaFile(std::span<const Schema> schemas, Diagnostics& diagnostics) {
  indexOf(schemas, diagnostics);
  std::string text;
  for (const Schema& schema : schemas) {
    Diagnostics warnings;
    checkSchema(schema, warnings);
    std::set<std::string_view> codes;
    for (const Diagnostic& warning : warnings.all()) codes.insert(warning.code.name);
    text += fmt::format("{}{}{}\n", schema.line(), codes.empty() ? "" : "  # opc: allow ", fmt::join(codes, ", "));
  }
  return text;
}

std::map<OpName, const Schema*> indexOf(std::span<const Schema> schemas, Diagnostics& diagnostics) {
  std::map<OpName, const Schema*> index;
  for (const Schema& schema : schemas) {
    if (const auto [first, isNew] = index.emplace(schema.name, &schema); !isNew)
      reportDuplicate(schema.name, schema.span(), first->second->span(), diagnostics);
  }
  return index;
}

void reportDuplicate(const OpName& name, Span span, Span first, Diagnostics& diagnostics) {
  diagnostics.report(span, code::kDuplicateOp, fmt::format("{} is defined twice", name.qualified()))
      .related(first, "first defined here")
      .help("give one of them an overload's name, or leave a file of another build out with --exclude");
}

std::optional<Schema> keptSchema(const Signature& signature, Diagnostics& diagnostics) {
  if (!signature.torchSchema) return std::nullopt;
  const auto& text = std::get<std::string>(signature.torchSchema->value);
  const Span span = signature.torchSchema->span;
  if (span.end - span.begin != text.size() + 2) return readSchema(text, span, diagnostics);
  return readWhole(spelledAt(text, {span.file, span.begin + 1, span.end - 1}), diagnostics);
}

}  // namespace opc::interop::torch
