#include "interop/torch/library.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/tensorflow.h"
#include "diagnostics/codes/torch.h"
#include "diagnostics/spelling.h"
#include "interop/characters.h"
#include "interop/torch/fit.h"
#include "interop/torch/read.h"

namespace opc::interop::torch {
namespace {

constexpr std::string_view kImplicit = "CompositeImplicitAutograd";

bool isComposite(std::string_view key) { return key.starts_with("Composite"); }

bool hasType(const std::vector<Parameter>& parameters, std::string_view name) {
  return std::ranges::any_of(parameters, [&](const Parameter& each) { return holds(each.type, name); });
}

}  // namespace

void Library::add(const Block& block) {
  isSpaceKnown_ = block.isSpaceKnown;
  Diagnostics found;
  const Span place = block.site.file ? block.site : block.span;
  if (block.form == BlockForm::Library && owner_) {
    found.report(place, code::kDuplicateLibrary, fmt::format("the namespace {} has a second TORCH_LIBRARY", space_))
        .related(*owner_, "the first")
        .help("write TORCH_LIBRARY_FRAGMENT, or leave a file of another build out with --exclude");
  } else if (block.form == BlockForm::Library) {
    owner_ = place;
  }
  const bool needsName = !isSpaceKnown_ && reader_.purpose() != Purpose::Check && block.form != BlockForm::Impl;
  if (needsName && !space_.empty()) {
    found.report(block.span, code::kIncompleteRegistration, fmt::format("the namespace {} is not known", space_))
        .help("pass the -D and -I of your build");
  }
  reader_.publish(found, block.site);
  for (const Unresolved& gap : block.gaps) {
    reader_.reportGap(gap);
    kernelsKnown_ = false;
    definitionsKnown_ = definitionsKnown_ && block.form == BlockForm::Impl;
  }
  for (const Entry& entry : block.entries) {
    Diagnostics ofEntry;
    addEntry(block, entry, ofEntry);
    reader_.publish(ofEntry, entry.site);
  }
}

void Library::addDeclared(const Schema& schema) {
  if (defined_.empty()) ops_[schema.name.name].schema = schema;
  hasDefinitions_ = true;
}

void Library::addEntry(const Block& block, const Entry& entry, Diagnostics& found) {
  hasDefinitions_ = hasDefinitions_ || entry.defines;
  std::optional<Schema> schema = readText(block, entry, found);
  const std::optional<OpName> name = schema       ? schema->name
                                     : entry.text ? leadingName(entry.text->bytes())
                                                  : std::nullopt;
  if (!schema) (entry.defines ? definitionsKnown_ : kernelsKnown_) &= entry.defines && name;
  if (!name) return;
  Op& op = ops_[name->name];
  if (entry.defines && block.form == BlockForm::Impl) {
    found.report(entry.span, code::kMisplacedRegistration, "an _IMPL block cannot define an op")
        .help(fmt::format("move it to TORCH_LIBRARY_FRAGMENT({}, m)", space_));
  } else if (entry.defines && schema) {
    op.hasPythonModule = block.hasPythonModule;
    define(op, entry, std::move(*schema), found);
  }
  if (entry.kernel) serve(op, block, entry, found);
  op.isFaulty = op.isFaulty || found.errorCount() > 0;
}

std::optional<Schema> Library::readText(const Block& block, const Entry& entry, Diagnostics& found) {
  if (!entry.text) {
    reader_.reportUnresolved(
        {entry.textSpan,
         entry.defines ? "this schema cannot be resolved" : "the name of this kernel's op cannot be resolved",
         entry.defines},
        found);
    return std::nullopt;
  }
  std::optional<Schema> schema = readSchema(*entry.text, TypeVariables::Refused, found);
  if (!schema) return schema;
  const OpName& name = schema->name;
  if (!entry.defines && !schema->isOnlyName) {
    correct(found.report(schema->span(), code::kInvalidSchema, "impl takes the op's name, and not its schema"),
            schema->source, {{0, schema->source.bytes().size()}, std::string(schema->text(schema->nameRange))});
  } else if (block.isSpaceKnown && !name.space.empty() && name.space != space_) {
    Diagnostic& error = found.report(schema->span(), code::kMisplacedRegistration,
                                     fmt::format("{} is not in the block's namespace, {}", name.qualified(), space_));
    correct(error, schema->source, {schema->nameRange, name.name},
            fmt::format("move it to a block of {}, or write", name.space))
        .fix.reset();
    if (isMacroName(space_)) error.note("TORCH_LIBRARY does not expand a macro in its namespace");
  } else if (space_.empty() && reader_.purpose() != Purpose::Check) {
    found.report(schema->span(), code::kIncompleteRegistration, fmt::format("{} has no namespace", name.name));
  }
  schema->name.space = space_;
  return schema;
}

void Library::define(Op& op, const Entry& entry, Schema schema, Diagnostics& found) {
  if (op.definition != nullptr) {
    if (!entry.isConditional || !op.definition->isConditional) {
      reportDuplicate(schema.name, schema.span(), op.definition->textSpan, found);
    } else if (reader_.purpose() == Purpose::Check) {
      op.schema.reset();  // there is no telling which holds
    } else {
      reader_.reportUnresolved({schema.span(), "which definition holds depends on a condition", true}, found);
    }
    return;
  }
  op.definition = &entry;
  defined_.push_back(&op);
  if (!schema.isOnlyName) {
    op.schema = std::move(schema);
  } else if (!entry.kernel && !entry.mayHaveKernel) {
    reportOnlyName(schema, found);
  } else if (const auto signature =
                 entry.kernel && entry.kernel->function ? inferSignature(*entry.kernel->function) : std::nullopt) {
    op.schema = readSchema(schema.name.name + *signature, schema.span(), found);
    if (op.schema) op.schema->name = schema.name;
  } else if (reader_.purpose() != Purpose::Check) {
    found
        .report(schema.span(), code::kIncompleteRegistration,
                "the schema of this op cannot be inferred from its kernel")
        .help("write the schema out; or -I finds the kernel's header");
  }
}

void Library::serve(Op& op, const Block& block, const Entry& entry, Diagnostics& found) {
  hasKernels_ = true;
  const Key& own = entry.kernel->key;
  if (own.name && block.key.name && !own.is("") && !block.key.is("") && own.name != block.key.name) {
    found
        .report(own.span, code::kMisplacedRegistration,
                fmt::format("this kernel is for {}, and its block for {}", *own.name, *block.key.name))
        .related(block.key.span, "the block's key")
        .help(fmt::format("move it to TORCH_LIBRARY_IMPL({}, {}, m)", space_, *own.name));
  }
  Key key = own.is("") || (!own.name && !block.key.is("")) ? block.key : own;
  if (key.is("")) key.name = kImplicit;
  op.kernels.push_back({&entry, std::move(key)});
}

void Library::check(const std::function<bool(const OpName&)>& isMentioned) {
  for (auto& [own, op] : ops_) {
    const OpName name{space_, own};
    if (!op.isFaulty) checkKernels(name, op);
    if (op.isFaulty) continue;
    Diagnostics found;
    if (op.schema && op.definition != nullptr) checkSchema(*op.schema, found);
    for (const Served& served : op.kernels) {
      if (op.schema) checkWrites(*op.schema, served.kernel(), found);
    }
    std::vector<Diagnostic> lacks = findLacks(name, op);
    if (!lacks.empty() && !isMentioned({isSpaceKnown_ ? space_ : "", own})) {
      for (Diagnostic& lack : lacks) found.add(std::move(lack));
    }
    reader_.publish(found, op.definition != nullptr ? op.definition->site : Span());
    checkDuplicateKernels(name, op);
  }
}

// Each stage only if the one before has passed, since it would repeat the fault.
void Library::checkKernels(const OpName& name, Op& op) {
  Diagnostics found;
  for (const Served& served : op.kernels) checkKernelTypes(served.kernel(), found);
  if (op.schema && found.errorCount() == 0) {
    for (const Served& served : op.kernels) checkKernelFits(*op.schema, served.kernel(), found);
  }
  const Kernel* first[2] = {};  // without and with a SymInt
  for (const Served& served : op.kernels) {
    const Kernel& kernel = served.kernel();
    if (!kernel.function || kernel.isBoxed || served.entry->isConditional || found.errorCount() > 0) continue;
    const Kernel*& model = first[kernel.function->takesSymInt() ? 1 : 0];
    if (model != nullptr) checkKernelsAgree(name, *model, kernel, found);
    if (model == nullptr) model = &kernel;
  }
  op.isFaulty = found.errorCount() > 0;
  reader_.publish(found, {});
}

void Library::checkDuplicateKernels(const OpName& name, const Op& op) {
  std::map<std::string_view, const Entry*> byKey;
  for (const auto& [entry, key] : op.kernels) {
    if (!key.name || entry->isConditional) continue;
    const auto [first, isNew] = byKey.emplace(*key.name, entry);
    if (isNew) continue;
    Diagnostics found;
    found
        .report(entry->textSpan, code::kDuplicateKernel,
                fmt::format("{} has a second kernel for {}", name.qualified(), *key.name))
        .related(first->second->textSpan, "the first")
        .note("whichever is loaded last replaces the other");
    reader_.publish(found, entry->site);
  }
}

// What Python, or a macro that was not found, could make up for.
std::vector<Diagnostic> Library::findLacks(const OpName& name, const Op& op) const {
  Diagnostics found;
  const std::string full = name.qualified();
  if (op.definition == nullptr) {
    if (op.schema || op.kernels.empty() || !hasDefinitions_ || !definitionsKnown_) return {};
    const Entry& entry = *op.kernels.front().entry;
    Diagnostic& warning = found.report(entry.text->span(), code::kImplWithoutDef,
                                       fmt::format("{} has a kernel, and is never defined", full));
    constexpr size_t kMostCandidates = 1024;
    std::vector<std::string_view> names;
    for (auto each = ops_.begin(); ops_.size() <= kMostCandidates && each != ops_.end(); ++each) {
      if (each->second.schema) names.push_back(each->first);
    }
    const size_t begin = entry.text->bytes().rfind(name.name);
    if (const std::string_view meant = closestWord(name.name, names); !meant.empty() && begin != std::string::npos) {
      correct(warning, *entry.text, {{begin, begin + name.name.size()}, std::string(meant)});
    } else {
      warning.help("define it; if an #if hides its def, pass your build's -D, or --exclude this file");
    }
    return found.all();
  }
  if (!kernelsKnown_ || op.definition->mayHaveKernel) return {};
  const Span span = op.schema ? op.schema->span() : op.definition->textSpan;
  if (op.kernels.empty() && hasKernels_)
    found.report(span, code::kKernelMissing, fmt::format("{} has no kernel", full));
  const auto anyKey = [&](auto wanted) {
    return std::ranges::any_of(op.kernels,
                               [&](const Served& each) { return !each.key.name || wanted(*each.key.name); });
  };
  if (op.kernels.empty() || !op.schema || anyKey(isComposite)) return found.all();
  if (!hasType(op.schema->arguments, "Tensor") && !op.schema->moreArguments &&
      !anyKey([](std::string_view key) { return key == "BackendSelect"; })) {
    found
        .report(
            span, code::kUnreachableKernel,
            fmt::format("{} takes no tensor, so no call can reach a kernel for {}", full, *op.kernels.front().key.name))
        .related(op.kernels.front().entry->textSpan, "the kernel")
        .help("register it for CompositeExplicitAutograd");
  }
  if (hasType(op.schema->results, "Tensor") && !op.hasPythonModule &&
      !anyKey([](std::string_view key) { return key == "Meta"; })) {
    found
        .report(span, code::kNoFakeKernel, fmt::format("{} has no fake kernel, so torch.compile cannot trace it", full))
        .help(fmt::format("add a kernel for Meta, or `@torch.library.register_fake(\"{}\")` in Python", full));
  }
  return found.all();
}

std::vector<Schema> Library::takeSchemas() {
  std::vector<Schema> schemas;
  for (Op* op : defined_) {
    if (op->schema && !op->isFaulty) schemas.push_back(std::move(*op->schema));
  }
  return schemas;
}

}  // namespace opc::interop::torch
