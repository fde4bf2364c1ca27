#include "check/gradients.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include "check/derivatives.h"

#include <algorithm>

#include "check/passed_bodies.h"
#include "diagnostics/codes/gradient.h"
#include "signature/gradient.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

using Test = PassedBodies::Test;

// As it is written, without its name.
std::string typeText(const Argument& argument) {
  std::string text = argument.typeAttr.empty() ? std::string(name(argument.kind)) : argument.typeAttr;
  if (argument.widened) text = "wide(" + text + ")";
  if (!argument.lengthAttr.empty()) text = "[" + argument.lengthAttr + "]" + text;
  if (argument.shape) text += describe(*argument.shape);
  return (argument.ref ? "ref " : "") + text + (argument.optional ? " = nil" : "");
}

std::string declarationText(const Argument& argument) { return argument.name + " " + typeText(argument); }

std::string listText(const std::vector<Argument>& arguments) {
  return fmt::format("({})", fmt::join(mapped<std::string>(arguments, declarationText), ", "));
}

// A `?` in `b` matches any size.
bool sameType(const Argument& a, Argument b) {
  if (isOpen(b) && a.shape && !a.shape->dimensions.empty()) b.shape->dimensions[0].text = a.shape->dimensions[0].text;
  const auto squeezed = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  return squeezed(typeText(a)) == squeezed(typeText(b));
}

bool sameOptional(const std::optional<AttrValue>& a, const std::optional<AttrValue>& b) {
  return a && b ? sameValue(*a, *b) : a.has_value() == b.has_value();
}

// Whether `given` takes every value that `wanted` does, and means the same when it is left out.
bool serves(const Attribute& given, const Attribute& wanted) {
  if (given.name != wanted.name || given.type != wanted.type) return false;
  if (wanted.defaultValue && !sameOptional(given.defaultValue, wanted.defaultValue)) return false;
  if (given.minimum && !sameOptional(given.minimum, wanted.minimum)) return false;
  if (!given.allowed) return true;
  return wanted.allowed && std::ranges::all_of(*wanted.allowed, [&](const AttrValue& member) {
           return std::ranges::any_of(*given.allowed, [&](const AttrValue& own) { return sameValue(own, member); });
         });
}

struct Difference {
  Span span;
  std::string text;
};

// The first `named` arguments must have the same names too.
std::optional<Difference> compare(const Signature& given, const Signature& wanted,
                                  std::vector<Argument> Signature::* list, std::string_view noun, size_t named) {
  const std::vector<Argument>& own = given.*list;
  const std::vector<Argument>& other = wanted.*list;
  for (size_t i = 0; i < std::max(own.size(), other.size()); ++i) {
    if (i == other.size()) return Difference{own[i].span, fmt::format("it has an extra {}, `{}`", noun, own[i].name)};
    const std::string text = fmt::format("`{}`", declarationText(other[i]));
    if (i == own.size()) return Difference{given.span, fmt::format("it lacks the {} {}", noun, text)};
    if (!sameType(own[i], other[i]) || (i < named && own[i].name != other[i].name)) {
      return Difference{own[i].span, fmt::format("this {} must be {}", noun, text)};
    }
  }
  return std::nullopt;
}

std::optional<Difference> compareAttributes(const Signature& given, const Signature& wanted) {
  const std::vector<Attribute>& own = given.attributes;
  const std::vector<Attribute>& other = wanted.attributes;
  for (size_t i = 0; i < std::max(own.size(), other.size()); ++i) {
    if (i == other.size()) return Difference{own[i].span, fmt::format("it has an extra attribute, `{}`", own[i].name)};
    if (i == own.size()) return Difference{given.span, fmt::format("it lacks the attribute `{}`", other[i].name)};
    if (!serves(own[i], other[i])) {
      return Difference{own[i].span,
                        fmt::format("this must be `{}`, with the same type, values and default", other[i].name)};
    }
  }
  return std::nullopt;
}

class Linker {
 public:
  Linker(Run& run, Module& module, PassedBodies* passed)
      : run_(run), module_(module), passed_(passed), ops_(module.package.ops) {
    for (Op& op : ops_) byName_.emplace(op.signature.name, &op);
  }

  void run() {
    std::vector<std::optional<Op>> derived(ops_.size());
    for (size_t i = 0; i < ops_.size(); ++i) {
      const Signature& signature = ops_[i].signature;
      if (!signature.gradient || hasPassed(signature) || !canHaveGradient(signature)) continue;
      if (signature.gradient->empty()) {
        derived[i] = derive(ops_[i]);
        if (const SymbolId id = rememberedAs(signature); id && derived[i]) passed_->notePassed(id, Test::Gradient);
      } else if (const auto other = byName_.find(*signature.gradient); other != byName_.end()) {
        attach(signature, other->second->signature);
      }
    }
    std::vector<Op> all;
    all.reserve(2 * ops_.size());
    for (size_t i = 0; i < ops_.size(); ++i) {
      all.push_back(std::move(ops_[i]));
      if (std::optional<Op>& op = derived[i]) all.push_back(std::move(*op));
    }
    ops_ = std::move(all);
  }

 private:
  // None if nothing is remembered, or if the name is that of an earlier declaration.
  SymbolId rememberedAs(const Signature& op) const {
    const SymbolId id = passed_ != nullptr ? module_.find(op.name) : SymbolId{};
    return id && module_.nameOf(module_.symbols[id]).span == op.span ? id : SymbolId{};
  }

  // Only whether the gradient's name is free can change while an op keeps its fingerprint.
  bool hasPassed(const Signature& forward) const {
    const SymbolId id = rememberedAs(forward);
    return id && passed_->hasPassed(id, Test::Gradient) && !module_.find(gradientName(forward));
  }

  Diagnostic& refuse(Span span, std::string message) {
    return run_.diagnostics.report(span, code::kNoGradient, std::move(message));
  }

  bool allows(const Argument& argument, const AttributeIndex& attributes) {
    const Attribute* type = attributes.find(argument.typeAttr);
    const TypeSet kinds = attributes.kindsOf(argument);
    const auto mayHave = [&](KindFlags flags) {
      return std::ranges::any_of(kinds, [&](Kind kind) { return is(kind, flags); });
    };
    if (argument.ref) return true;
    if (mayHave(kComplex) && !mayHave(kDifferentiable)) {
      refuse(argument.typeSpan, "an op with a complex tensor has no gradient").help("pass its two parts as floats");
    } else if (type != nullptr && type->type.list && mayHave(kDifferentiable)) {
      refuse(argument.typeSpan, "an op with a list of types has no gradient");
    } else {
      return true;
    }
    return false;
  }

  bool canHaveGradient(const Signature& signature) {
    const AttributeIndex attributes(signature);
    const auto allowed = [&](const Argument& each) { return allows(each, attributes); };
    for (const auto* arguments : {&signature.inputs, &signature.outputs}) {
      if (!std::ranges::all_of(*arguments, allowed)) return false;
      if (differentiable(signature, *arguments).empty()) {
        Diagnostic& fault =
            refuse(signature.span, fmt::format("`{}` has no float {}, so there is nothing to differentiate",
                                               signature.name, arguments == &signature.inputs ? "input" : "output"));
        if (std::ranges::any_of(signature.inputs, &Argument::ref))
          fault.note("a `ref` carries no gradient").help("return the new value as an output");
        return false;
      }
    }
    if (signature.hasBody || !signature.gradient->empty()) return true;
    refuse(signature.span, fmt::format("`{}` has no body to derive a gradient from", signature.name))
        .help("declare the gradient as an op, and name it: `@grad(Other)`");
    return false;
  }

  Diagnostic& clash(Span span, const Signature& forward, std::string_view name) {
    return run_.diagnostics.report(span, code::kGradientName,
                                   fmt::format("the gradient of `{}` needs the name `{}`", forward.name, name));
  }

  bool namesAreFree(const Signature& forward, const Signature& derived) {
    if (const SymbolId id = module_.find(derived.name)) {
      Diagnostic& fault = clash(module_.nameOf(module_.symbols[id]).span, forward, derived.name);
      fault.related(forward.span, "has `@grad`");
      if (module_.symbols[id].of == Symbol::Of::Op) {
        fault.help(fmt::format("if this op is the gradient, write `@grad({})`", derived.name));
      }
      return false;
    }
    std::unordered_map<std::string_view, Span> taken;
    for (const std::string& size : forward.sizeNames) taken.emplace(size, forward.span);
    for (const std::string& list : forward.sizeLists) taken.emplace(list, forward.span);
    for (const SizeMember& size : forward.sizeMembers) taken.emplace(size.name, forward.span);
    for (const Attribute& attribute : forward.attributes) taken.emplace(attribute.name, attribute.span);
    for (const Argument& input : forward.inputs) taken.emplace(input.name, input.span);
    for (const auto added : {std::span(derived.inputs).subspan(forward.inputs.size()), std::span(derived.outputs)}) {
      for (const Argument& argument : added) {
        const auto found = taken.find(argument.name);
        if (found == taken.end()) continue;
        clash(found->second, forward, argument.name).related(argument.span, "for the gradient of this");
        return false;
      }
    }
    return true;
  }

  std::optional<Op> derive(const Op& forward) {
    Op op{deriveSignature(forward.signature)};
    nameOpenSizes(op.signature);
    if (!namesAreFree(forward.signature, op.signature)) return std::nullopt;
    for (const Graph* source : forward.instances) {
      const Signature& signature = static_cast<const Instantiation*>(source)->owner->signature;
      if (!hasGradient(*source, signature)) continue;
      Graph& instance = module_.instantiations.emplace_back();
      instance = derivedInstance({source, &signature}, op.signature);
      op.instances.push_back(&instance);
    }
    return op;
  }

  void attach(const Signature& forward, Signature& given) {
    const Signature wanted = deriveSignature(forward);
    auto difference = compare(given, wanted, &Signature::inputs, "input", forward.inputs.size());
    if (!difference) difference = compare(given, wanted, &Signature::outputs, "output", 0);
    if (!difference) difference = compareAttributes(given, wanted);
    if (!difference) {
      for (size_t i = 0; i < given.outputs.size(); ++i) given.outputs[i].gradientOf = wanted.outputs[i].gradientOf;
      return;
    }
    run_.diagnostics
        .report(difference->span, code::kGradientMismatch,
                fmt::format("`{}` cannot be the gradient of `{}`: {}", given.name, forward.name, difference->text))
        .related(forward.span, "names it in `@grad`")
        .note(
            fmt::format("it needs the same attributes, and {} {}", listText(wanted.inputs), listText(wanted.outputs)));
  }

  Run& run_;
  Module& module_;
  PassedBodies* passed_;
  std::vector<Op>& ops_;
  std::unordered_map<std::string_view, Op*> byName_;
};

}  // namespace

void findGradientOps(Module& module) {
  const syntax::File& file = *module.file;
  for (const syntax::Op& op : file.ops) {
    for (const syntax::Annotation& annotation : op.annotations) {
      if (annotation.name.text != "grad" || annotation.arguments.size() != 1) continue;
      module.gradientOps.insert(file.textOf(annotation.arguments[0]));
    }
  }
}

void addGradients(Run& run, Module& module, PassedBodies* passed) {
  const auto asks = [](const Op& op) { return op.signature.gradient.has_value(); };
  if (std::ranges::any_of(module.package.ops, asks)) Linker(run, module, passed).run();
}

}  // namespace opc::check
