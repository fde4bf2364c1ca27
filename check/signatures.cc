#include "check/signatures.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "check/attributes.h"
#include "check/instantiate.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "signature/validate.h"

namespace opc::check {
namespace {

using syntax::Form;

// So that they are suggested for a misspelt type.
void declareTypeNames(ExprChecker& c, const Signature& signature) {
  for (const Attribute& attribute : signature.attributes) {
    if (attribute.type.of == AttrClass::Type) c.scope.declare({{attribute.name, attribute.span}, Local::Role::Type});
  }
}

// Fills in `kind`, or `typeAttr` and `widened`.
void resolveType(ExprChecker& c, const AttributeIndex& attributes, ExprId type, Argument& argument) {
  argument.typeSpan = c.file.spanOf(type);
  const bool widened = c.file[type].form == Form::Call && c.file.children(type).size() == 2 &&
                       c.file.textOf(c.file.children(type)[0]) == "wide";
  const std::string_view text = c.file.textOf(widened ? c.file.children(type)[1] : type);
  const Attribute* attribute = attributes.find(text);
  // A value attribute does not hide a type; if there is no such type, validation says what is wrong.
  if (attribute != nullptr &&
      (attribute->type.of == AttrClass::Type || (!c.module.find(text) && findPredeclared(text) == nullptr))) {
    argument.typeAttr = text;
    argument.widened = widened;
    return;
  }
  argument.kind = c.type(type);
}

AttrValue::List kindsOfABody(Span span) {
  AttrValue::List kinds;
  for (const Kind kind : anyTypeSet()) {
    if (!bodyCanHold(kind)) continue;
    const AttrValue member{kind, span};  // moving it makes GCC warn of a variant's other alternatives
    kinds.push_back(member);
  }
  return kinds;
}

class OpDeclarer {
 public:
  OpDeclarer(ExprChecker& checker, const syntax::Op& op) : c_(checker), op_(op) {}

  Signature declare() {
    signature_ = {std::string(op_.name.text), op_.name.span, docOf(c_, op_.doc)};
    signature_.hasBody = !op_.body.empty();
    for (const auto& parameter : op_.typeParameters) members_.insert(parameter.name.text);
    for (const auto& attribute : op_.attributes) members_.insert(attribute.name.text);
    for (const auto& input : op_.inputs) members_.insert(input.name.text);
    for (const auto& input : op_.inputs) inputs_.emplace(input.name.text, &input);
    for (const auto& output : op_.outputs) members_.insert(output.name.text);

    c_.unbound = &members_;
    for (const auto& parameter : op_.typeParameters)
      signature_.attributes.push_back(declareTypeParameter(c_, parameter));
    for (const auto& attribute : op_.attributes) signature_.attributes.push_back(declareAttribute(c_, attribute));
    applyAnnotations(c_, op_, signature_);
    c_.unbound = nullptr;
    attributes_ = AttributeIndex(signature_);
    declareTypeNames(c_, signature_);
    for (const auto& input : op_.inputs) signature_.inputs.push_back(argument(input, true));
    for (const auto& output : op_.outputs) signature_.outputs.push_back(argument(output, false));
    for (const auto& requirement : op_.requirements) {
      signature_.requirements.push_back(oneLine(c_.file.textOf(requirement.condition)));
    }
    // A fault so far may have left a set or a default out, and then the other rules would mislead.
    if (c_.findings.errors() == 0) applySharedRules();
    if (c_.findings.errors() == 0) checkBatches();
    if (c_.findings.errors() == 0 && signature_.hasBody) restrictTypesToBody();
    return std::move(signature_);
  }

 private:
  void applySharedRules() {
    Diagnostics found;
    validate(signature_, found);
    for (const Diagnostic& diagnostic : found.all()) c_.findings.add(diagnostic);
  }

  Diagnostic& misplaced(Span span, std::string message) {
    return c_.findings.report(span, code::kMisplacedForm, std::move(message));
  }

  Argument argument(const syntax::Argument& written, bool input) {
    Argument argument{std::string(written.name.text), written.name.span, docOf(c_, written.doc)};
    argument.ref = written.ref;
    argument.optional = written.optional;
    resolveType(c_, attributes_, written.type, argument);
    if (written.length) {
      argument.lengthAttr = c_.file.textOf(written.length);
      argument.lengthSpan = c_.file.spanOf(written.length);
    }
    const Attribute* type = attributes_.find(argument.typeAttr);
    const bool list = written.length || (type != nullptr && type->type.list);
    if (list && signature_.hasBody) {
      misplaced(argument.typeSpan, "only an op without a body can have a list of tensors");
    } else if (list && written.shape) {
      misplaced(written.shape->span, "the tensors of a list cannot have a declared shape");
    } else if (list && argument.optional) {
      misplaced(argument.span, "a list cannot be optional").help("let it be empty instead");
    } else if (!written.shape && signature_.hasBody) {
      misplaced(argument.typeSpan, "in an op with a body, every tensor needs a shape")
          .help(fmt::format("write `{0}[...]` for any shape, or `{0}[]` for a scalar", c_.file.textOf(written.type)));
    } else if (!input && argument.optional) {
      misplaced(argument.span, "an output cannot be optional");
    } else if (!input && argument.ref && signature_.hasBody) {
      misplaced(argument.span, "in an op with a body, only an input can be a `ref`");
    } else if (written.shape) {
      argument.shape = shape(*written.shape, input);
    }
    return argument;
  }

  Shape shape(const syntax::Shape& written, bool input) {
    Shape shape{written.batched};
    bool hasAxis = false;
    for (const auto& [size, axis] : written.dimensions) {
      Dimension dimension{Dimension::Form::Expression, oneLine(c_.file.textOf(size))};
      if (c_.file[size].form == Form::Unknown) {
        dimension.form = Dimension::Form::Unknown;
        if (signature_.hasBody) misplaced(c_.file.spanOf(size), "only an op without a body can leave a size open");
      } else if (c_.file[size].form == Form::Name && isSizeName(c_.file.textOf(size), input)) {
        dimension.form = Dimension::Form::Name;
      }
      if (axis && std::exchange(hasAxis, true)) {
        misplaced(c_.file.spanOf(axis), "only one dimension of a tensor can have an axis");
      } else if (axis) {
        dimension.axis = axisOf(axis);
        if (!written.batched) checkAxis(dimension.axis, std::ssize(written.dimensions), c_.file.spanOf(axis));
      }
      shape.dimensions.push_back(std::move(dimension));
    }
    return shape;
  }

  bool isSizeName(std::string_view name, bool binds) {
    if (sizes_.contains(name)) return true;
    const SymbolId global = c_.module.find(name);
    if (!binds || name == "_" || members_.contains(name) ||
        (global && c_.module.symbols[global].of == Symbol::Of::Const)) {
      return false;
    }
    sizes_.insert(name);
    signature_.sizeNames.emplace_back(name);
    return true;
  }

  std::string axisOf(ExprId axis) {
    const std::string_view text = c_.file.textOf(axis);
    if (!members_.contains(text)) {
      const std::optional<AttrValue> number = attributeValue(c_, axis, {AttrClass::Scalar, Kind::Int64});
      return number ? std::to_string(std::get<int64_t>(number->value)) : "0";
    }
    if (!isIntegerScalar(text)) {
      c_.fail(c_.file.spanOf(axis), code::kTypeMismatch,
              "an axis must be an integer attribute or a rank-0 integer input, such as `axis int64[]`");
    }
    return std::string(text);
  }

  // `axis` is a number or a name, whose default counts.
  void checkAxis(const std::string& axis, int64_t rank, Span span) {
    const Attribute* attribute = attributes_.find(axis);
    int64_t position = 0;
    std::from_chars(axis.data(), axis.data() + axis.size(), position);
    if (attribute != nullptr && attribute->defaultValue) {
      if (const auto* number = std::get_if<int64_t>(&attribute->defaultValue->value)) position = *number;
    }
    if (position >= -rank && position < rank) return;
    c_.fail(span, code::kRankMismatch,
            fmt::format("the {}axis {} is out of range for rank {}", attribute != nullptr ? "default " : "", position,
                        rank));
  }

  bool isIntegerScalar(std::string_view name) {
    if (const Attribute* attribute = attributes_.find(name)) {
      return !attribute->type.list && (is(attribute->type.kind, kInteger) || c_.findings.errors() > 0);
    }
    const syntax::Argument* input = inputs_[name];
    if (input == nullptr || input->optional || input->length || !input->shape || input->shape->batched ||
        !input->shape->dimensions.empty()) {
      return false;
    }
    Argument resolved;
    resolveType(c_, attributes_, input->type, resolved);
    return std::ranges::all_of(attributes_.kindsOf(resolved),
                               [](Kind kind) { return kind == Kind::Invalid || is(kind, kInteger); });
  }

  void checkBatches() {
    const auto batched = [](const Argument& argument) { return argument.shape && argument.shape->batched; };
    const auto first = std::ranges::find_if(signature_.inputs, batched);
    for (size_t i = 0; i < op_.outputs.size(); ++i) {
      const Argument& output = signature_.outputs[i];
      if (first == signature_.inputs.end() && batched(output)) {
        c_.fail(op_.outputs[i].shape->span, code::kRankMismatch, "no input has `...`, so an output cannot");
      }
    }
  }

  // With a body, `any` means every kind that a body can hold.
  void restrictTypesToBody() {
    const auto refuse = [&](Kind kind, Span span) {
      if (!bodyCanHold(kind)) misplaced(span, fmt::format("an op with a body cannot have a tensor of {}", name(kind)));
    };
    for (Attribute& attribute : signature_.attributes) {
      if (!isTypeVariable(attribute)) continue;
      if (!attribute.allowed) attribute.allowed = kindsOfABody(attribute.span);
      for (const AttrValue& member : *attribute.allowed) refuse(std::get<Kind>(member.value), member.span);
      if (attribute.defaultValue) refuse(std::get<Kind>(attribute.defaultValue->value), attribute.defaultValue->span);
    }
    for (const auto* arguments : {&signature_.inputs, &signature_.outputs}) {
      for (const Argument& argument : *arguments) {
        if (argument.typeAttr.empty()) refuse(argument.kind, argument.typeSpan);
      }
    }
  }

  ExprChecker& c_;
  const syntax::Op& op_;
  Signature signature_;
  AttributeIndex attributes_;
  ByName<const syntax::Argument*> inputs_;
  std::unordered_set<std::string_view> members_;
  std::unordered_set<std::string_view> sizes_;
};

}  // namespace

Signature declareOp(ExprChecker& checker, const syntax::Op& op) { return OpDeclarer(checker, op).declare(); }

Signature declareFunc(ExprChecker& c, const syntax::Func& func) {
  Signature signature{std::string(func.name.text), func.name.span, docOf(c, func.doc)};
  signature.hasBody = true;
  std::unordered_map<std::string_view, Span> names;
  const auto declare = [&](const syntax::Identifier& name) {
    if (const auto [first, fresh] = names.emplace(name.text, name.span); !fresh && name.text != "_") {
      c.findings.add(declaredTwice(name, first->second));
    }
  };
  for (const syntax::TypeParameter& written : func.typeParameters) {
    declare(written.name);
    Attribute& parameter = signature.attributes.emplace_back(declareTypeParameter(c, written));
    if (!parameter.allowed) parameter.allowed = kindsOfABody(parameter.span);
    const auto isDefault = [&](const AttrValue& member) { return sameValue(member, *parameter.defaultValue); };
    if (written.variadic) {
      c.fail(parameter.span, code::kMisplacedForm, "a func cannot have a list of types");
    } else if (parameter.defaultValue && std::ranges::none_of(*parameter.allowed, isDefault)) {
      c.fail(parameter.defaultValue->span, code::kTypeMismatch, "the default is not in the parameter's set");
    }
  }
  const AttributeIndex attributes(signature);
  declareTypeNames(c, signature);
  const auto scalar = [&](const syntax::Identifier& name, ExprId type) {
    Argument argument{std::string(name.text), name.span};
    argument.shape = Shape{true};
    resolveType(c, attributes, type, argument);
    if (std::ranges::any_of(attributes.kindsOf(argument), [](Kind kind) { return is(kind, kOpaque); })) {
      c.fail(argument.typeSpan, code::kMisplacedForm, "a func cannot work on an opaque kind");
    }
    return argument;
  };
  for (const syntax::Parameter& parameter : func.parameters) {
    declare(parameter.name);
    signature.inputs.push_back(scalar(parameter.name, parameter.type));
  }
  signature.outputs.push_back(scalar({"the result", func.name.span}, func.result));
  return signature;
}

}  // namespace opc::check
