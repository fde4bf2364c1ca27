#include <fmt/format.h>

#include <algorithm>

#include "check/attributes.h"
#include "check/body_checker.h"
#include "check/dependencies.h"
#include "check/instantiate.h"
#include "check/lists.h"
#include "check/record.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"

namespace opc::check {
namespace {

using Role = Local::Role;
using Names = std::unordered_set<std::string_view>;

class OpInstance {
 public:
  OpInstance(ExprChecker& checker, const Callable& callable, const syntax::Op& op, std::span<const Operand> types,
             const std::vector<bool>& present)
      : c_(checker), graph_(checker.graph), signature_(callable.signature), op_(op), types_(types) {
    for (size_t i = 0; i < present.size(); ++i) {
      graph_.instance.inputs.push_back({typeOf(callable, signature_.inputs[i], types).kind, present[i]});
    }
    for (const Argument& output : signature_.outputs)
      graph_.instance.outputs.push_back({typeOf(callable, output, types).kind});
  }

  bool check() {
    const size_t errors = c_.findings.errors();
    const auto fine = [&] { return c_.findings.errors() == errors; };
    declareAttributes();
    declareSizes();
    declareArguments();
    declareMembers();
    for (uint32_t i = 0; i < op_.inputs.size(); ++i) shapeOrPostpone(i);
    shapeReadyInputs();
    if (!fine()) return true;
    const bool accepted = checkMembers();
    if (accepted && fine()) {
      for (const auto& [input, names] : std::exchange(postponed_, {})) shapeInput(input);
    }
    if (!fine()) return true;
    if (!accepted) {
      standIn();
      return false;
    }
    for (size_t i = 0; i < op_.outputs.size(); ++i)
      setShape(graph_.instance.outputs[i], op_.outputs[i], signature_.outputs[i]);
    if (fine() && signature_.hasBody) BodyChecker(c_, signature_).checkOp(op_.body);
    return true;
  }

 private:
  syntax::Identifier nameOf(Span span) const { return {c_.run.sources->text(span), span}; }

  static std::unique_ptr<Diagnostic> unusable(std::string_view name, std::string_view why) {
    return std::make_unique<Diagnostic>(
        Diagnostic{code::kNotAValue, {}, fmt::format("`{}` cannot be used here: {}", name, why)});
  }

  void declareAttributes() {
    for (size_t i = 0; i < types_.size(); ++i) {
      const Attribute& attribute = signature_.attributes[i];
      if (isTypeVariable(attribute)) c_.scope.declare({nameOf(attribute.span), Role::Type, types_[i]});
    }
    for (uint32_t i = 0; i < types_.size(); ++i) {
      const Attribute& attribute = signature_.attributes[i];
      if (isTypeVariable(attribute)) continue;
      Local local{nameOf(attribute.span), Role::Attribute};
      const bool string = attribute.type.kind == Kind::String;
      if (attribute.type.of != AttrClass::Scalar || (string && attribute.type.list)) {
        local.unusable = unusable(attribute.name, fmt::format("it is a {}", describe(attribute.type)));
      } else if (string && !attribute.allowed) {
        local.unusable = unusable(attribute.name, "it may be any string");
        local.unusable->help("list its values, as in `in {\"a\", \"b\"}`, to compare it with them");
      } else {
        local.operand = attributeOperand(attribute, i, local.name);
      }
      c_.scope.declare(std::move(local));
    }
  }

  Operand attributeOperand(const Attribute& attribute, uint32_t number, const syntax::Identifier& name) {
    const Kind kind = attribute.type.kind;
    const bool weak = is(kind, kNumeric);
    const std::optional<AttrValue>& byDefault = attribute.defaultValue;
    const auto assuming = [&](auto valueOf) {
      return byDefault ? std::optional(Known{valueOf(), true}) : std::nullopt;
    };
    Term term{.form = TermForm::Attribute, .kind = Kind::Int64, .number = number, .span = name.span, .name = name.text};
    if (kind == Kind::String) {
      const auto positionByDefault = [&] {
        return constant::Value::integer(positionInSet(attribute, std::get<std::string>(byDefault->value)).value_or(0));
      };
      const TermId position = graph_.add(term, assuming(positionByDefault));
      return {.mode = Mode::Text, .kind = kind, .term = position, .entity = &attribute};
    }
    if (attribute.type.list) {
      const TermId length = graph_.add(
          term,
          assuming([&] { return constant::Value::integer(std::ssize(std::get<AttrValue::List>(byDefault->value))); }));
      const TermId index = graph_.index(length, name.span);
      term.kind = kind;
      term.operands = {index};
      Operand list = Operand::ofTerm(name.span, kind, graph_.build(graph_.add(term), {&index, 1}, name.span), weak);
      list.entity = &attribute;
      return list;
    }
    term.kind = kind;
    const Operand value = byDefault ? operandOf(c_, *byDefault, kind) : Operand{};
    const auto known = value.isConstant() ? assuming([&] { return value.value; }) : std::nullopt;
    const TermId id = graph_.add(term, known);
    if (byDefault && !known) graph_.assumeNonFinite(id, std::get<double>(byDefault->value));
    return Operand::ofTerm(name.span, kind, id, weak);
  }

  // The name that a dimension of an input binds, if any.
  std::optional<syntax::Identifier> boundBy(const Dimension& dimension, ExprId size) const {
    if (dimension.form == Dimension::Form::Name) return c_.file.identifierOf(size);
    for (const ExprId name : dimension.binds.empty() ? std::vector<ExprId>() : linearNames(c_.file, size)) {
      if (c_.file.textOf(name) == dimension.binds) return c_.file.identifierOf(name);
    }
    return std::nullopt;
  }

  void declareSizes() {
    ByName<uint32_t> numbers;
    for (uint32_t i = 0; const std::string& name : signature_.sizeNames) numbers[name] = i++;
    for (uint32_t i = 0; const std::string& name : signature_.sizeLists) numbers[name] = i++;
    for (size_t i = 0; i < op_.inputs.size(); ++i) {
      const std::optional<Shape>& shape = signature_.inputs[i].shape;
      for (size_t d = 0; shape && d < shape->dimensions.size(); ++d) {
        const Dimension& dimension = shape->dimensions[d];
        const std::optional<syntax::Identifier> name = boundBy(dimension, op_.inputs[i].shape->dimensions[d].size);
        if (!name) continue;
        if (c_.scope.find(name->text) == nullptr) {
          Diagnostic unknown{code::kNilInput,
                             {},
                             fmt::format("`{}` has no value while `{}` is nil", name->text, op_.inputs[i].name.text)};
          c_.scope.declare({*name, Role::Size, sizeOperand(*name, numbers[name->text], dimension.run || dimension.each),
                            0, std::make_unique<Diagnostic>(std::move(unknown))});
        }
        if (graph_.instance.inputs[i].present) c_.scope.find(name->text)->unusable.reset();
      }
    }
  }

  Operand sizeOperand(const syntax::Identifier& name, uint32_t number, bool isList) {
    if (!isList) {
      const Term size{
          .form = TermForm::Size, .kind = Kind::Int64, .number = number, .span = name.span, .name = name.text};
      return Operand::ofTerm(name.span, Kind::Int64, graph_.add(size), true);
    }
    Operand list = attributeOperand({.type = {.kind = Kind::Int64, .list = true}},
                                    static_cast<uint32_t>(signature_.attributes.size()) + number, name);
    list.entity = {};
    graph_.rename(list.term, name.text);
    c_.sizeLists[list.term];
    natural_.insert(list.term);
    return list;
  }

  void declareMembers() {
    for (const syntax::SizeMember& size : op_.sizes) {
      c_.scope.declare({size.name, Role::Size, {}, 0, unusable(size.name.text, "its `size` member has yet to run")});
      undefined_.insert(size.name.text);
    }
  }

  // Runs the requirements and the `size` members in the order written. Returns what checkRequirement does.
  bool checkMembers() {
    size_t next = 0;
    for (size_t i = 0; i <= op_.requirements.size(); ++i) {
      for (; next < op_.sizes.size() && signature_.sizeMembers[next].requirementsBefore == i; ++next) {
        const syntax::SizeMember& size = op_.sizes[next];
        const Operand value = c_.sizeMember(size);
        if (c_.run.record != nullptr) c_.run.record->add(c_, size.name.span, value);
        Local& local = *c_.scope.find(size.name.text);
        local.operand = value;
        local.unusable.reset();
        undefined_.erase(size.name.text);
        shapeReadyInputs();
      }
      if (i < op_.requirements.size() && !checkRequirement(op_.requirements[i])) return false;
    }
    return true;
  }

  bool areDefined(const Names& names) const {
    return std::ranges::none_of(names, [&](std::string_view name) { return undefined_.contains(name); });
  }

  // The shape of an input may use a `size` member, or a vector that comes after it.
  void shapeOrPostpone(uint32_t number) {
    Names names;
    for (const syntax::Dimension& each : op_.inputs[number].shape.value_or(syntax::Shape{}).dimensions)
      collectNames(c_.file, each.size, names);
    if (areDefined(names)) return shapeInput(number);
    postponed_.emplace(number, std::move(names));
  }

  void shapeReadyInputs() {
    for (auto next = postponed_.begin(); next != postponed_.end();) {
      if (!areDefined(next->second)) {
        ++next;
        continue;
      }
      shapeInput(postponed_.extract(next).key());
      next = postponed_.begin();
    }
  }

  // Rank-0 inputs are usable at once, since the sizes of others may depend on them.
  void declareArguments() {
    for (uint32_t i = 0; i < op_.inputs.size(); ++i) {
      const Argument& input = signature_.inputs[i];
      Local local{op_.inputs[i].name, input.ref ? Role::Ref : Role::Input, {.mode = Mode::Absent, .optional = true}, i};
      if (graph_.instance.inputs[i].present) local.unusable = unusable(input.name, "it is not a rank-0 input");
      if (input.shape && !input.shape->dimensions.empty()) undefined_.insert(op_.inputs[i].name.text);
      c_.scope.declare(std::move(local));
      if (input.shape && input.shape->dimensions.empty()) defineInput(i);
    }
    for (uint32_t i = 0; i < op_.outputs.size(); ++i) {
      c_.scope.declare(
          {op_.outputs[i].name, Role::Output, {}, i, unusable(op_.outputs[i].name.text, "it is an output")});
    }
  }

  void shapeInput(uint32_t number) {
    Graph::Tensor& tensor = graph_.instance.inputs[number];
    setShape(tensor, op_.inputs[number], signature_.inputs[number]);
    undefined_.erase(op_.inputs[number].name.text);
    const std::optional<Shape>& shape = signature_.inputs[number].shape;
    const bool complete = shape && std::ranges::find(tensor.shape, TermId{}) == tensor.shape.end();
    if (complete && !tensor.shape.empty()) defineInput(number);
    if (!complete && tensor.present && signature_.inputs[number].optional) {  // it can still be compared with nil
      Local& local = *c_.scope.find(signature_.inputs[number].name);
      local.unusable.reset();
      local.operand = {.mode = Mode::Unreadable, .optional = true};
    }
  }

  void defineInput(uint32_t number) {
    const Argument& input = signature_.inputs[number];
    const Graph::Tensor& tensor = graph_.instance.inputs[number];
    if (!tensor.present) return;
    Local& local = *c_.scope.find(input.name);
    local.unusable.reset();
    local.operand = {.mode = Mode::Unreadable};
    if (bodyCanHold(tensor.kind)) {
      const TermId term = graph_.add({.form = TermForm::Input,
                                      .kind = tensor.kind,
                                      .number = number,
                                      .shape = tensor.shape,
                                      .span = input.span,
                                      .name = local.name.text},
                                     {}, !input.shape->batched && !hasRun(input) && !isShapedList(input));
      local.operand = isShapedList(input) ? listOfTensors(input.span, tensor.kind, term, listOf(signature_, input))
                                          : Operand::ofTerm(input.span, tensor.kind, term);
    }
    local.operand.optional = input.optional;
  }

  void setShape(Graph::Tensor& tensor, const syntax::Argument& argument, const Argument& declared) {
    if (!argument.shape) return;
    for (const syntax::Dimension& dimension : argument.shape->dimensions) {
      const bool open = !tensor.present || c_.file[dimension.size].form == syntax::Form::Unknown;
      const Span span = c_.file.spanOf(dimension.size);
      const bool isList = dimension.run || dimension.each;
      const TermId list = !open && isList ? c_.sizeList(dimension.size, dimension.each) : TermId{};
      if (list) requireNatural(list, dimension, argument.name.text);
      tensor.lists.push_back(list);
      tensor.shape.push_back(!list            ? open || isList ? TermId{} : c_.size(dimension.size)
                             : dimension.each ? sizeOfEach(c_, list, listOf(signature_, declared), span)
                                              : c_.reduceSizes(Reduction::Prod, list, span));
    }
  }

  void requireNatural(TermId list, const syntax::Dimension& dimension, std::string_view tensor) {
    if (!natural_.insert(list).second) return;
    const ExprId written = dimension.size;
    const Span span = c_.file.spanOf(written);
    const TermIds loops = graph_.indicesOver(graph_.shapeOf(list), span);
    const TermId holds =
        graph_.test(Operator::Ge, {graph_.subscript(list, loops, span), graph_.integer(0, span)}, span);
    const TermId all = graph_.add({.form = TermForm::Reduce,
                                   .kind = Kind::Bool,
                                   .reduction = Reduction::All,
                                   .operands = {holds, graph_.truth(true, span), loops[0]},
                                   .span = span});
    const std::string text = oneLine(c_.file.textOf(written));
    c_.require(c_.byHost(all),
               fmt::format("{} of {} has a negative size", dimension.each ? "each " + text : "the run " + text + "...",
                           tensor),
               span);
  }

  // Returns false if the requirement rejects this choice of optional inputs, which is the caller's fault.
  bool checkRequirement(const syntax::Assertion& requirement) {
    const Span span = c_.file.spanOf(requirement.condition);
    const TermId written = c_.term(c_.condition(requirement.condition));
    const std::optional<std::string> message = c_.message(requirement);
    if (!written || !message) return true;
    const TermId condition = c_.byHost(written);
    if (!condition) {
      c_.reportNotByHost(span, "a `require` cannot depend on the elements of a tensor");
      return true;
    }
    if (const constant::Value* holds = graph_.certain(condition); holds != nullptr && !holds->asBool()) {
      std::unordered_set<std::string_view> names;
      collectNames(c_.file, requirement.condition, names);
      if (names.contains("nil")) {
        graph_.instance.requirements.push_back({condition, *message, span});
        return false;
      }
    }
    c_.require(condition, *message, span);
    return true;
  }

  // Completes an instance that always fails its requirements, without checking a body that was not meant for it.
  void standIn() {
    for (const auto& [input, names] : postponed_) {
      const syntax::Argument& argument = op_.inputs[input];
      graph_.instance.inputs[input].shape.assign(argument.shape->dimensions.size(),
                                                 graph_.integer(0, argument.name.span));
    }
    for (size_t i = 0; i < op_.outputs.size(); ++i) {
      const Span span = op_.outputs[i].name.span;
      Graph::Tensor& output = graph_.instance.outputs[i];
      if (op_.outputs[i].shape) output.shape.assign(op_.outputs[i].shape->dimensions.size(), graph_.integer(0, span));
      if (signature_.hasBody)
        graph_.instance.results.push_back(graph_.add({.form = TermForm::Constant, .kind = output.kind, .span = span}));
    }
  }

  ExprChecker& c_;
  GraphBuilder& graph_;
  const Signature& signature_;
  const syntax::Op& op_;
  std::span<const Operand> types_;
  Names undefined_;                      // the `size` members and the inputs of rank 1 or more that have no term yet
  std::map<uint32_t, Names> postponed_;  // inputs, with the names in their shapes
  std::set<TermId> natural_;             // the lists that are known to have no negative size
};

}  // namespace

bool checkOpInstance(ExprChecker& checker, const Callable& callable, const syntax::Op& op,
                     std::span<const Operand> attributes, const std::vector<bool>& present) {
  return OpInstance(checker, callable, op, attributes, present).check();
}

}  // namespace opc::check
