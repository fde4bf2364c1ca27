#include "frontend/expression_builder.h"

#include <algorithm>
#include <utility>

#include "support/limits.h"

namespace opc::syntax {
namespace {

Form leafForm(TokenKind kind) {
  switch (kind) {
    case TokenKind::Integer:
      return Form::Integer;
    case TokenKind::Float:
      return Form::Float;
    case TokenKind::Imaginary:
      return Form::Imaginary;
    case TokenKind::Rune:
      return Form::Rune;
    case TokenKind::String:
      return Form::String;
    case TokenKind::Question:
      return Form::Unknown;
    default:
      return Form::Name;
  }
}

Operator asPrefix(Operator op) {
  switch (op) {
    case Operator::Add:
      return Operator::Plus;
    case Operator::Sub:
      return Operator::Neg;
    case Operator::Xor:
      return Operator::Complement;
    default:
      return op;
  }
}

uint32_t beginOf(const antlr4::Token* token) { return unwrap(token).begin; }
uint32_t endOf(const antlr4::Token* token) { return unwrap(token).end; }

}  // namespace

ExprId ExpressionBuilder::add(Form form, uint32_t begin, uint32_t end, std::initializer_list<ExprId> children,
                              Operator op) {
  const auto firstChild = static_cast<uint32_t>(file_.childIds.size());
  for (const ExprId child : children) file_.childIds.push_back(child);
  return file_.exprs.add({form, op, begin, end, firstChild, static_cast<uint32_t>(children.size())});
}

ExprId ExpressionBuilder::addPending(Form form, uint32_t begin, uint32_t end, size_t first) {
  const ExprId id = add(form, begin, end, {});
  file_.exprs[id].childCount = pending_.size() - first;
  file_.childIds.insert(file_.childIds.end(), pending_.begin() + static_cast<ptrdiff_t>(first), pending_.end());
  pending_.resize(first);
  return id;
}

[[gnu::flatten]] ExprId ExpressionBuilder::leaf(const antlr4::Token* token) {
  return add(leafForm(unwrap(token).kind), beginOf(token), endOf(token), {});
}

ExprId ExpressionBuilder::prefixed(const antlr4::Token* prefix, ExprId operand) {
  return add(Form::Unary, beginOf(prefix), file_[operand].end, {operand}, asPrefix(unwrap(prefix).op));
}

ExprId ExpressionBuilder::keyword(ExprId name, const Rules::ValueContext* value) {
  if (value == nullptr) return name;
  const ExprId built = build(value);
  if (file_[name].form == Form::Name) return add(Form::Keyword, file_[name].begin, file_[built].end, {name, built});
  errors_.report(file_.spanOf(name), "expected a name before `=`").help("compare with `==`");
  return add(Form::Invalid, file_[name].begin, file_[built].end, {});
}

// Joins to `left` the operators from `next` on, while their precedence is at least `lowest`.
ExprId ExpressionBuilder::chain(const Rules::ExprContext& context, ExprId left, size_t& next, int lowest) {
  while (next < context.operators.size()) {
    const Operator op = unwrap(context.operators[next]).op;
    const int precedence = info(op).precedence;
    if (precedence < lowest) break;
    const ExprId operand = build(context.tail[next++]);
    const ExprId right = next < context.operators.size() ? chain(context, operand, next, precedence + 1) : operand;
    left = add(Form::Binary, file_[left].begin, file_[right].end, {left, right}, op);
  }
  return left;
}

ExprId ExpressionBuilder::build(const Rules::ExprContext* context) {
  if (context == nullptr) return {};
  if (context->operators.empty()) return build(context->head);
  size_t next = 0;
  return chain(*context, build(context->head), next, 0);
}

// The cursor has bounded the brackets. This bounds the tree, which prefixes and suffixes deepen as well.
void ExpressionBuilder::deepen(const antlr4::Token* token) {
  if (++height_ + cursor_.depth() > Limits::kNesting) throw TooDeep{{file_.id, beginOf(token), endOf(token)}};
}

ExprId ExpressionBuilder::build(const Rules::OperandContext* context) {
  if (context == nullptr) return {};
  if (context->start == context->stop) return leaf(context->atom);
  const int siblings = std::exchange(height_, 0);
  ++operands_;
  ExprId operand = primary(*context);
  for (const Rules::SuffixContext* suffix : context->suffixes) {
    operand = suffixed(operand, *suffix);
    deepen(suffix->start);
  }
  for (size_t i = context->prefixes.size(); i-- > 0;) {
    operand = prefixed(context->prefixes[i], operand);
    deepen(context->prefixes[i]);
  }
  height_ = --operands_ == 0 ? 0 : std::max(height_, siblings);
  return operand;
}

ExprId ExpressionBuilder::primary(const Rules::OperandContext& context) {
  if (context.atom != nullptr) return leaf(context.atom);
  const size_t first = pending_.size();
  pending_.push_back(build(context.inner));
  if (context.over != nullptr) pushClauses(*context.over);
  for (const Rules::ExprContext* element : context.more) pending_.push_back(build(element));
  deepen(context.open);
  const Form form = context.over != nullptr                             ? Form::Builder
                    : unwrap(context.open).kind == TokenKind::LeftParen ? Form::Paren
                                                                        : Form::Array;
  return addPending(form, beginOf(context.open), endOf(context.close), first);
}

ExprId ExpressionBuilder::suffixed(ExprId operand, const Rules::SuffixContext& context) {
  const TokenKind opener = unwrap(context.start).kind;
  const size_t first = pending_.size();
  pending_.push_back(operand);
  if (opener == TokenKind::Dot) pending_.push_back(leaf(context.stop));
  for (const Rules::SubscriptContext* index : context.indices) pending_.push_back(build(index));
  for (const Rules::CallArgumentContext* item : context.items) {
    const ExprId argument = keyword(build(item->head), item->keyed);
    pending_.push_back(context.over != nullptr ? generator(argument, *context.over) : argument);
  }
  const Form form = opener == TokenKind::Dot         ? Form::Selector
                    : opener == TokenKind::LeftParen ? Form::Call
                                                     : Form::Index;
  return addPending(form, file_[operand].begin, endOf(context.stop), first);
}

ExprId ExpressionBuilder::generator(ExprId element, const Rules::LoopsContext& context) {
  if (file_[element].form == Form::Keyword) {
    errors_.report(file_.spanOf(file_.children(element)[0]), "a generator cannot be a keyword argument");
    return add(Form::Invalid, file_[element].begin, file_[element].end, {});
  }
  const size_t first = pending_.size();
  pending_.push_back(element);
  pushClauses(context);
  return addPending(Form::Generator, file_[element].begin, file_[pending_.back()].end, first);
}

void ExpressionBuilder::pushClauses(const Rules::LoopsContext& context) {
  if (context.batch != nullptr) pending_.push_back(add(Form::Batch, beginOf(context.batch), endOf(context.batch), {}));
  for (size_t i = 0; i < context.names.size(); ++i) {
    const ExprId name = leaf(context.names[i]);
    const ExprId value = build(context.values[i]);
    const Form form = unwrap(context.hows[i]).kind == TokenKind::In ? Form::Loop : Form::Binding;
    pending_.push_back(add(form, file_[name].begin, file_[value].end, {name, value}));
  }
  if (const ExprId condition = build(context.filter)) {
    pending_.push_back(add(Form::Filter, beginOf(context.guard), file_[condition].end, {condition}));
  }
}

ExprId ExpressionBuilder::build(const Rules::SubscriptContext* context) {
  if (context->rest == nullptr) return build(context->from);
  const auto part = [&](const Rules::ExprContext* written, uint32_t otherwise) {
    return written != nullptr ? build(written) : add(Form::Omitted, otherwise, otherwise, {});
  };
  const uint32_t begin = beginOf(context->start);
  const uint32_t end = endOf(context->stop);
  return add(
      Form::Slice, begin, end,
      {part(context->from, begin), part(context->rest->to, endOf(context->rest->start)), part(context->rest->by, end)});
}

ExprId ExpressionBuilder::build(const Rules::ValueContext* context) {
  if (context == nullptr) return {};
  if (context->plain != nullptr) return build(context->plain);
  return context->braced != nullptr ? build(context->braced) : leaf(context->start);
}

ExprId ExpressionBuilder::build(const Rules::ListContext* context) {
  if (context == nullptr) return {};
  const size_t first = pending_.size();
  for (const Rules::ValueContext* item : context->items) pending_.push_back(build(item));
  if (operands_ > 0) deepen(context->start);
  return addPending(Form::List, beginOf(context->start), endOf(context->stop), first);
}

ExprId ExpressionBuilder::build(const Rules::SettingContext* context) {
  return keyword(build(context->head), context->keyed);
}

ExprId ExpressionBuilder::build(const Rules::TypeNameContext* context) {
  if (context == nullptr) return {};
  const uint32_t begin = beginOf(context->start);
  const uint32_t end = endOf(context->stop);
  if (context->inner != nullptr) return add(Form::Paren, begin, end, {build(context->inner)});
  ExprId type = leaf(context->name);
  if (context->selected != nullptr) {
    type = add(Form::Selector, begin, endOf(context->selected), {type, leaf(context->selected)});
  }
  return context->argument != nullptr ? add(Form::Call, begin, end, {type, build(context->argument)}) : type;
}

Dimension ExpressionBuilder::build(const Rules::DimensionContext& context) {
  Dimension dimension{context.unknown != nullptr ? leaf(context.unknown) : build(context.size)};
  dimension.run = context.run != nullptr;
  dimension.each = context.each != nullptr;
  if (context.axis != nullptr) dimension.axis = leaf(context.axis);
  if (context.sign != nullptr) dimension.axis = prefixed(context.sign, dimension.axis);
  return dimension;
}

}  // namespace opc::syntax
