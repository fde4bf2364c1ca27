#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "check/attributes.h"
#include "check/call_checker.h"
#include "check/instantiate.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"

namespace opc::check {

std::vector<Operand> CallChecker::callOp() {
  if (instance_->hostComputes) {
    c_.findings
        .report(span_, code::kBadCall,
                fmt::format("cannot call `{}`: its sizes or requirements use a run, a list or a reduction",
                            signature_.name))
        .help(
            "a body sees a run as one dimension, so move what both ops share into one with plain sizes, such as `x "
            "T[..., D]`");
    return {};
  }
  if (instance_->acrossBatch) {
    c_.findings
        .report(span_, code::kAcrossBatch, fmt::format("cannot call `{}`: it works across its batch", signature_.name))
        .note("a call gives an op one batch element of the caller, so it would see none of the others");
    return {};
  }
  call_ = {instance_, TermIds(attributes_.size()), TermIds(signature_.sizeNames.size())};
  for (size_t i = 0; i < attributes_.size(); ++i) {
    if (!bindAttribute(i)) return {};
  }
  if (!c_.spend(instance_->operations + 1, span_) || !bindInputs() || !checkInputSizes() || !checkRequirements()) {
    return {};
  }
  if (!call_.batch.empty() && instance_->owner->module->gradientOps.contains(signature_.name)) {
    c_.findings
        .report(span_, code::kBadCall,
                fmt::format("`{}` is a gradient, so a call cannot apply it row by row", signature_.name))
        .note("its outputs are summed over the batch, and the results of a call are not");
    return {};
  }
  inheritSinks();

  std::vector<TermIds> shapes;
  for (const Graph::Tensor& output : instance_->outputs) {
    shapes.push_back(call_.batch);
    for (const TermId size : output.shape) {
      shapes.back().push_back(import(size));
      if (!c_.checkSize(shapes.back().back(), span_, "one of this call's result")) return {};
    }
  }
  const auto number = static_cast<uint32_t>(graph_.instance.calls.size());
  graph_.instance.calls.push_back(call_);
  graph_.instance.hasLoops |= instance_->hasLoops;
  graph_.instance.hasRows |= instance_->hasRows;
  const TermId call = graph_.add({.form = TermForm::Call, .number = number, .operands = operands_, .span = span_});
  std::vector<Operand> results;
  for (uint32_t i = 0; i < shapes.size(); ++i) {
    const Argument& output = signature_.outputs[i];
    const Kind kind = instance_->outputs[i].kind;
    const TermId result = graph_.add(
        {.form = TermForm::Result, .kind = kind, .number = i, .operands = {call}, .shape = shapes[i], .span = span_});
    results.push_back(Operand::ofTerm(span_, kind, moveAxis(result, output, false, span_), isWeak(output)));
    if (results.back().invalid()) return {};
  }
  return results;
}

bool CallChecker::bindAttribute(size_t number) {
  const Attribute& attribute = signature_.attributes[number];
  const std::string role = fmt::format("the attribute `{}`", attribute.name);
  Operand x = attributes_[number];
  const bool omitted = x.mode == Mode::Nil && !x.span.file;
  if (isTypeVariable(attribute)) return true;
  if (attribute.type.of != AttrClass::Scalar || (attribute.type.list && attribute.type.kind == Kind::String)) {
    if (!omitted) c_.fail(x.span, code::kBadCall, fmt::format("a call cannot set {}, which no body can read", role));
    return omitted;
  }
  if (omitted && attribute.type.list && !instance_->readsLists) return true;
  if (omitted && !attribute.defaultValue) {
    c_.findings.report(span_, code::kBadCall, fmt::format("the call lacks {}", role))
        .related(attribute.span, "it has no default");
    return false;
  }
  TermId& term = call_.attributes[number];
  if (attribute.type.list) {
    term = omitted ? defaultList(attribute) : passedList(attribute, x, role);
    return term && (omitted || checkListBounds(attribute, term, x.span));
  }
  if (omitted) x = operandOf(c_, *attribute.defaultValue, attribute.type.kind);

  if (attribute.type.kind == Kind::String) {
    if (x.mode != Mode::Text) x = c_.assign(c_.asValue(x), Kind::String, role);
    if (x.invalid() || !attribute.allowed) return !x.invalid();
    term = positionOfText(attribute, x);
    return static_cast<bool>(term);
  }
  x = c_.assign(c_.asValue(x), attribute.type.kind, role);
  term = c_.term(x);
  if (!term) return false;
  if (!graph_.isUniform(term)) {
    c_.fail(x.span, code::kNotUniform, role + " cannot depend on the elements of a tensor, or on an index");
    return false;
  }
  graph_.instance.sizesReadInputs |= graph_.readsInput(term);
  return omitted || checkAttributeBounds(attribute, Operand::ofTerm(x.span, x.kind, term));
}

// `text` is a constant, or a string attribute of the caller, whose set may be smaller or in another order.
TermId CallChecker::positionOfText(const Attribute& attribute, const Operand& text) {
  const AttrValue::List choices =
      text.isConstant() ? AttrValue::List{{text.value.asString()}} : *std::get<const Attribute*>(text.entity)->allowed;
  std::vector<int64_t> positions;
  bool unchanged = !text.isConstant();
  for (const AttrValue& choice : choices) {
    const std::optional<int64_t> position = positionInSet(attribute, std::get<std::string>(choice.value));
    if (!position) {
      c_.findings
          .report(text.span, code::kRequireFailed,
                  fmt::format("the attribute `{}` must be in its set, which lacks {}", attribute.name,
                              describe(choice, attribute.type)))
          .related(attribute.span, "declared here");
      return {};
    }
    unchanged &= *position == std::ssize(positions);
    positions.push_back(*position);
  }
  if (unchanged) return text.term;
  TermId chosen = graph_.integer(positions[0], text.span);
  for (int64_t i = 1; i < std::ssize(positions); ++i) {
    const TermId test = graph_.test(Operator::Eq, {text.term, graph_.integer(i, text.span)}, text.span);
    const TermId position = graph_.integer(positions[i], text.span);
    chosen = graph_.add(
        {.form = TermForm::Select, .kind = Kind::Int64, .operands = {test, position, chosen}, .span = text.span});
  }
  return chosen;
}

// `value` is that of a scalar attribute, or an item of a list. If it is that at `index`, all items are checked.
bool CallChecker::checkAttributeBounds(const Attribute& attribute, const Operand& value, TermId index) {
  const auto compare = [&](Operator op, const AttrValue& bound) {
    std::array operands = {value, operandOf(c_, bound, value.kind)};
    return c_.term(c_.apply(op, operands, value.span));
  };
  const auto require = [&](TermId holds, const std::string& what) {
    if (holds && index) {
      holds = c_.byHost(graph_.add({.form = TermForm::Reduce,
                                    .kind = Kind::Bool,
                                    .reduction = Reduction::All,
                                    .operands = {holds, graph_.truth(true, value.span), index},
                                    .span = value.span}));
    }
    const std::string_view which = attribute.type.list ? "each item of " : "";
    return holds &&
           c_.require(holds, fmt::format("{}`{}` of {} must be {}", which, attribute.name, signature_.name, what),
                      value.span);
  };
  if (attribute.minimum && !attribute.type.list &&
      !require(compare(Operator::Ge, *attribute.minimum), "at least " + describe(*attribute.minimum, attribute.type))) {
    return false;
  }
  if (!attribute.allowed) return true;
  TermId member = graph_.truth(false, value.span);
  std::vector<std::string> members;
  for (const AttrValue& allowed : *attribute.allowed) {
    const TermId equal = compare(Operator::Eq, allowed);
    if (!equal) return false;
    member = graph_.test(Operator::LogicalOr, {member, equal}, value.span);
    members.push_back(describe(allowed, {attribute.type.of, attribute.type.kind}));
  }
  return require(member, listed(members, "or"));
}

// Finds the operands, the sizes and the batch.
bool CallChecker::bindInputs() {
  operands_.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!instance_->inputs[i].present) continue;
    const Argument& input = signature_.inputs[i];
    const Span span = inputs_[i].span;
    operands_[i] = c_.term(inputs_[i]);
    if (!operands_[i]) return false;
    const size_t rank = graph_.shapeOf(operands_[i]).size();
    const size_t declared = input.shape->dimensions.size();
    if (rank < declared || (rank > declared && !input.shape->batched)) {
      c_.findings
          .report(span, code::kRankMismatch,
                  fmt::format("`{}` needs rank {}{}, but this has rank {}", input.name, declared,
                              input.shape->batched ? " or more" : "", rank))
          .related(input.span, "declared here");
      return false;
    }
    if (declared == 0 && !input.shape->batched && instance_->sizesReadInputs) {
      graph_.instance.sizesReadInputs |= graph_.readsInput(operands_[i]);
      if (graph_.isUniform(operands_[i])) continue;
      c_.fail(
          span, code::kNotUniform,
          fmt::format("sizes of `{}` depend on its rank-0 inputs, so this cannot depend on the elements of a tensor",
                      signature_.name));
      return false;
    }
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!operands_[i]) continue;
    operands_[i] = moveAxis(operands_[i], signature_.inputs[i], true, inputs_[i].span);
    if (!operands_[i]) return false;
    const TermIds shape = graph_.shapeOf(operands_[i]);
    const TermIds& declared = instance_->inputs[i].shape;
    const size_t extra = shape.size() - declared.size();
    const auto bind = [&](TermId& size, TermId given) {
      if (!size || graph_.stretches(size)) size = given;
    };
    call_.batch.insert(call_.batch.begin(), extra - std::min(extra, call_.batch.size()), TermId{});
    for (size_t d = 0; d < extra; ++d) bind(call_.batch[call_.batch.size() - extra + d], shape[d]);
    for (size_t d = 0; d < declared.size(); ++d) {
      const Term& size = instance_->terms[declared[d]];
      if (size.form == TermForm::Size) bind(call_.sizes[size.number], shape[extra + d]);
    }
  }
  for (bool found = true; std::exchange(found, false);) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TermIds& declared = instance_->inputs[i].shape;
      for (size_t d = 0; operands_[i] && d < declared.size(); ++d) {
        const TermIds& given = graph_.shapeOf(operands_[i]);
        if (!signature_.inputs[i].shape->dimensions[d].binds.empty())
          found |= solveSize(declared[d], given[given.size() - declared.size() + d]);
      }
    }
  }
  return true;
}

// Gives the one size in the callee's term that has no value yet that which makes the term `value`. Whether a division
// came out even is checked with the input's shape.
bool CallChecker::solveSize(TermId size, TermId value) {
  const Store<Term>& terms = instance_->terms;
  std::vector<bool> open(size.index + 1);
  for (uint32_t i = 0; i <= size.index; ++i) {
    const Term& term = terms[{i}];
    open[i] = term.form == TermForm::Size
                  ? !call_.sizes[term.number]
                  : std::ranges::any_of(term.operands, [&](TermId x) { return x && open[x.index]; });
  }
  if (!open[size.index]) return false;
  while (terms[size].form != TermForm::Size) {
    const Term& term = terms[size];
    const bool onLeft = open[term.operands[0].index];
    if (term.operands.size() == 1) {
      if (term.op == Operator::Neg) value = collected(graph_, Operator::Sub, graph_.integer(0, span_), value, span_);
    } else if (open[term.operands[onLeft ? 1 : 0].index]) {
      return false;
    } else if (const TermId other = import(term.operands[onLeft ? 1 : 0]); term.op == Operator::Mul) {
      value = graph_.arithmetic(Operator::Div, value, other, span_);
    } else if (term.op == Operator::Add) {
      value = collected(graph_, Operator::Sub, value, other, span_);
    } else {
      value = collected(graph_, onLeft ? Operator::Add : Operator::Sub, other, value, span_);
    }
    size = term.operands[onLeft ? 0 : 1];
  }
  call_.sizes[terms[size].number] = value;
  return true;
}

bool CallChecker::checkInputSizes() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!operands_[i]) continue;
    TermIds wanted = call_.batch;
    for (const TermId size : instance_->inputs[i].shape) wanted.push_back(import(size));
    Operand input = Operand::ofTerm(inputs_[i].span, inputs_[i].kind, operands_[i]);
    if (!c_.fitsShape(input, wanted, signature_.inputs[i].span)) return false;
    operands_[i] = input.term;
  }
  return true;
}

bool CallChecker::checkRequirements() {
  return std::ranges::all_of(instance_->requirements, [&](const Graph::Requirement& requirement) {
    const TermId condition = import(requirement.condition);
    const Known* known = graph_.known(condition);
    if (known == nullptr || known->value.asBool()) return true;
    c_.findings.report(span_, code::kRequireFailed, requirement.message)
        .related(requirement.span, known->byDefault ? "false when the attributes have their defaults" : "false");
    return false;
  });
}

std::optional<int64_t> CallChecker::constantAxis(const std::string& written) {
  int64_t axis = 0;
  if (std::from_chars(written.data(), written.data() + written.size(), axis).ec == std::errc{}) return axis;
  const Attribute* attribute = callee_.attributes.find(written);
  const TermId term =
      attribute != nullptr
          ? call_.attributes[attribute - signature_.attributes.data()]
          : operands_[std::ranges::find(signature_.inputs, written, &Argument::name) - signature_.inputs.begin()];
  if (const constant::Value* value = graph_.certain(term)) return value->asInt64().value_or(INT64_MAX);
  c_.fail(span_, code::kNotConstant, fmt::format("in a call, the axis `{}` must be constant", written));
  return std::nullopt;
}

TermId CallChecker::moveAxis(TermId array, const Argument& argument, bool toDeclared, Span span) {
  const std::vector<Dimension>& dimensions = argument.shape->dimensions;
  const int64_t rank = std::ssize(graph_.shapeOf(array));
  std::vector<int64_t> order(rank, -1);  // for each dimension as the caller sees it, which declared one it is
  std::vector<int64_t> unplaced;
  for (int64_t d = 0, batch = rank - std::ssize(dimensions); d < rank; ++d) {
    if (d < batch || dimensions[d - batch].axis.empty()) {
      unplaced.push_back(d);
      continue;
    }
    const std::optional<int64_t> axis = constantAxis(dimensions[d - batch].axis);
    if (!axis) return {};
    if (*axis < -rank || *axis >= rank)
      return c_.fail(span, code::kRankMismatch, fmt::format("the axis {} is out of range for rank {}", *axis, rank))
          .term;
    if (std::exchange(order[(*axis + rank) % rank], d) >= 0)
      return c_
          .fail(span, code::kRankMismatch, fmt::format("two sizes of `{}` stand at the axis {}", argument.name, *axis))
          .term;
  }
  for (auto next = unplaced.begin(); int64_t& d : order) d = d < 0 ? *next++ : d;
  if (std::ranges::is_sorted(order)) return array;
  const TermIds indices = graph_.indicesOver(graph_.shapeOf(array), span);
  TermIds moved(rank);
  for (int64_t d = 0; d < rank; ++d) toDeclared ? moved[order[d]] = indices[d] : moved[d] = indices[order[d]];
  return graph_.build(graph_.subscript(array, indices, span), moved, span);
}

TermId CallChecker::import(TermId root) {
  const Store<Term>& terms = instance_->terms;
  for (TermIds stack = {root}; !stack.empty();) {
    const TermId id = stack.back();
    const Term& term = terms[id];
    const Term& user =
        term.form == TermForm::Result ? terms[term.operands[0]] : term;  // of a func, since it is uniform
    const size_t height = stack.size();
    std::ranges::copy_if(user.operands, std::back_inserter(stack), [&](TermId x) { return !imported_.contains(x); });
    if (stack.size() > height) continue;
    stack.pop_back();
    if (imported_.contains(id)) continue;

    Term copy = user;
    copy.span = span_;
    for (TermId& operand : copy.operands) operand = imported_[operand];
    TermId& result = imported_[id];
    if (term.form == TermForm::Input) {
      result = operands_[term.number];
    } else if (term.form == TermForm::Attribute) {
      result = call_.attributes[term.number];
      if (signature_.attributes[term.number].type.list)
        result = copy.operands.empty() ? graph_.shapeOf(result)[0] : plainElement(graph_, result, copy.operands[0]);
    } else if (term.form == TermForm::Size) {
      result = call_.sizes[term.number];
    } else if (term.form == TermForm::Result) {
      result = funcResult(static_cast<const Instantiation&>(*instance_->calls[user.number].callee), copy.operands, {});
    } else if (const auto value = constant::decode(term.bits, term.kind, *c_.run.target);
               term.form == TermForm::Constant && value) {
      result = graph_.constant(*value, term.kind, span_, *value);
    } else {
      result = graph_.add(std::move(copy));
    }
  }
  return imported_[root];
}

}  // namespace opc::check
