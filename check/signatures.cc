#include "check/signatures.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "check/attributes.h"
#include "check/batch.h"
#include "check/instantiate.h"
#include "check/shape_rules.h"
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
    if (!bodyCanHold(kind) || is(kind, kSmall)) continue;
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
    declareSizeMembers();

    c_.unbound = &members_;
    for (const auto& parameter : op_.typeParameters)
      signature_.attributes.push_back(declareTypeParameter(c_, parameter));
    for (const auto& attribute : op_.attributes) signature_.attributes.push_back(declareAttribute(c_, attribute));
    applyAnnotations(c_, op_, signature_);
    c_.unbound = nullptr;
    attributes_ = AttributeIndex(signature_);
    declareTypeNames(c_, signature_);
    for (const auto& input : op_.inputs) signature_.inputs.push_back(argument(input, true));
    bindThroughExpressions(c_, op_, members_, signature_);
    for (const std::string& name : signature_.sizeNames) sizes_.insert(name);
    for (const auto& output : op_.outputs) signature_.outputs.push_back(argument(output, false));
    for (const auto& requirement : op_.requirements) {
      signature_.requirements.push_back(oneLine(c_.file.textOf(requirement.condition)));
    }
    // A fault so far may have left a set or a default out, and then the other rules would mislead.
    if (c_.findings.errors() == 0) applySharedRules();
    if (c_.findings.errors() == 0) checkBatches();
    if (c_.findings.errors() == 0) checkRunsOfEach(c_, op_, signature_);
    if (c_.findings.errors() == 0) checkRuns(c_, op_, signature_);
    if (c_.findings.errors() == 0 && signature_.hasBody) restrictTypesToBody();
    return std::move(signature_);
  }

 private:
  void declareSizeMembers() {
    for (const syntax::SizeMember& size : op_.sizes) {
      if (!members_.insert(size.name.text).second && size.name.text != "_")
        c_.findings.add(declaredTwice(size.name, firstDeclarationOf(size.name.text)));
      const auto isEarlier = [&](const syntax::Assertion& each) {
        return c_.file[each.condition].begin < size.name.span.begin;
      };
      const auto later = std::ranges::partition_point(op_.requirements, isEarlier);
      signature_.sizeMembers.push_back({std::string(size.name.text), oneLine(c_.file.textOf(size.value)),
                                        static_cast<size_t>(later - op_.requirements.begin())});
    }
  }

  Span firstDeclarationOf(std::string_view name) const {
    Span first;
    const auto search = [&](const auto&... lists) {
      const auto note = [&](const auto& each) {
        first = !first.file && each.name.text == name ? each.name.span : first;
      };
      (std::ranges::for_each(lists, note), ...);
    };
    search(op_.typeParameters, op_.inputs, op_.outputs, op_.attributes, op_.sizes);
    return first;
  }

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
    if (type != nullptr && type->type.list && (signature_.hasBody || written.shape)) {
      misplaced(signature_.hasBody ? argument.typeSpan : written.shape->span,
                signature_.hasBody ? "only an op without a body can have a list of tensors of several types"
                                   : "the tensors of a list of several types cannot have a declared shape")
          .help("give them one type, as in `[N]T[...]`");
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
      argument.shape = shape(*written.shape, input, list);
    }
    return argument;
  }

  Shape shape(const syntax::Shape& written, bool input, bool list) {
    Shape shape{written.batched};
    const bool hasRuns = std::ranges::any_of(written.dimensions, &syntax::Dimension::run);
    for (const auto& [size, axis, run, each] : written.dimensions) {
      Dimension dimension{Dimension::Form::Expression, oneLine(c_.file.textOf(size)), {}, run, each};
      if (each && !list) misplaced(c_.file.spanOf(size), "only the tensors of a list can differ in a size");
      if (each && run && axis) misplaced(c_.file.spanOf(axis), "a run that differs between tensors cannot have axes");
      if (c_.file[size].form == Form::Unknown) {
        dimension.form = Dimension::Form::Unknown;
        if (run) misplaced(c_.file.spanOf(size), "a run cannot be `?`").help("leave the whole shape out");
        if (each && !run)
          misplaced(c_.file.spanOf(size), "`?` may differ between tensors anyway").help("leave out `each`");
        if (signature_.hasBody) checkOpenSize(c_.file.spanOf(size), input || !shape.dimensions.empty());
        if (signature_.hasBody && hasRuns && !run)
          misplaced(c_.file.spanOf(size), "in an op with a body, a shape cannot have both `?` and a run");
      } else if (c_.file[size].form == Form::Name && isSizeName(c_.file.identifierOf(size), run || each, input)) {
        dimension.form = Dimension::Form::Name;
      }
      if (axis) {
        dimension.axis = run ? axesOf(axis) : axisOf(axis);
        const auto isThere = [&](const Dimension& other) { return other.axis == dimension.axis; };
        if (c_.findings.errors() == 0 && std::ranges::any_of(shape.dimensions, isThere))
          misplaced(c_.file.spanOf(axis), fmt::format("two dimensions cannot both stand at `{}`", dimension.axis));
        if (!written.batched && !hasRuns)
          checkAxis(dimension.axis, std::ssize(written.dimensions), c_.file.spanOf(axis));
      }
      shape.dimensions.push_back(std::move(dimension));
    }
    return shape;
  }

  void checkOpenSize(Span span, bool isElsewhere) {
    if (isElsewhere) {
      misplaced(span, "in an op with a body, only the first size of an output can be `?`");
    } else if (const auto isList = [](const syntax::Argument& each) { return static_cast<bool>(each.length); };
               std::ranges::any_of(op_.inputs, isList) || std::ranges::any_of(op_.outputs, isList)) {
      misplaced(span, "an op with a body and a list of tensors cannot have the size `?`");
    } else if (declaresBatch(signature_)) {
      misplaced(span, "an op with a body and a batch cannot have the size `?`")
          .note("each batch element could keep another number of rows")
          .help("name the dimensions in place of `...`");
    }
  }

  // Where a list stands as one size, or the reverse, it is an expression, and checking that reports it.
  bool isSizeName(const syntax::Identifier& identifier, bool isList, bool binds) {
    const std::string_view name = identifier.text;
    if (sizes_.contains(name) || lists_.contains(name)) return lists_.contains(name) == isList;
    const SymbolId global = c_.module.find(name);
    if (!binds || name == "_" || members_.contains(name) ||
        (global && c_.module.symbols[global].of == Symbol::Of::Const)) {
      return false;
    }
    (isList ? lists_ : sizes_).emplace(name);
    (isList ? signature_.sizeLists : signature_.sizeNames).emplace_back(name);
    return true;
  }

  std::string axesOf(ExprId axes) {
    const std::string_view text = c_.file.textOf(axes);
    if (!members_.contains(text) || !holdsIntegers(text, 1)) {
      c_.fail(c_.file.spanOf(axes), code::kTypeMismatch,
              "the axes of a run must be a list attribute of integers, or an input such as `axes int64[K]`");
    }
    return std::string(text);
  }

  std::string axisOf(ExprId axis) {
    const std::string_view text = c_.file.textOf(axis);
    if (!members_.contains(text)) {
      const std::optional<AttrValue> number = attributeValue(c_, axis, {AttrClass::Scalar, Kind::Int64});
      return number ? std::to_string(std::get<int64_t>(number->value)) : "0";
    }
    if (!holdsIntegers(text, 0)) {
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

  bool holdsIntegers(std::string_view name, size_t rank) {
    if (const Attribute* attribute = attributes_.find(name)) {
      return attribute->type.list == (rank == 1) && (is(attribute->type.kind, kInteger) || c_.findings.errors() > 0);
    }
    const syntax::Argument* input = inputs_[name];
    if (input == nullptr || input->optional || input->length || !input->shape || input->shape->batched ||
        input->shape->dimensions.size() != rank || (rank == 1 && input->shape->dimensions[0].run)) {
      return false;
    }
    Argument resolved;
    resolveType(c_, attributes_, input->type, resolved);
    return std::ranges::all_of(attributes_.kindsOf(resolved), [](Kind kind) {
      return kind == Kind::Invalid || (is(kind, kInteger) && !is(kind, kNarrow));
    });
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

  // With a body, `any` means the kinds that a body can hold, but for the small ones.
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
  std::set<std::string, std::less<>> sizes_;
  std::set<std::string, std::less<>> lists_;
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
