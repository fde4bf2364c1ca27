#include "lsp/names.h"

#include <algorithm>

#include "lsp/vocabulary.h"

namespace opc::lsp {
namespace {

using Sort = Definition::Sort;
using enum syntax::TokenKind;

// Whether the offset lies in the type of an argument, a parameter, a result or an attribute.
bool isInDeclaredType(const syntax::File& file, uint32_t offset) {
  const auto holds = [&](syntax::ExprId type) { return type && file[type].begin <= offset && offset < file[type].end; };
  const auto any = [&](const auto& members) {
    return std::ranges::any_of(members, [&](const auto& member) { return holds(member.type); });
  };
  return std::ranges::any_of(file.funcs,
                             [&](const auto& func) { return holds(func.result) || any(func.parameters); }) ||
         std::ranges::any_of(file.ops,
                             [&](const auto& op) { return any(op.inputs) || any(op.outputs) || any(op.attributes); });
}

Wanted wantedAt(const Outline& outline, Tokens::Index token) {
  const Tokens& tokens = outline.tokens;
  const Tokens::Index closer = tokens.is(token + 1, LeftBracket) ? tokens.partnerOf(token + 1) : token;
  if (closer != Tokens::kNone && tokens.is(closer + 1, LeftParen) && !tokens[closer + 1].startsLine)
    return Wanted::Callee;
  return tokens.is(token + 1, Dot) || isInDeclaredType(outline.file, tokens[token].begin) ? Wanted::Type
                                                                                          : Wanted::Value;
}

// The outline of the package that the token names, or null.
const Outline* packageAt(Analysis& analysis, Tokens::Index token) {
  const Outline& outline = analysis.outlineOf(analysis.root);
  const Definition* found = outline.lookUp(outline.tokens.textOf(token), outline.tokens[token].begin, Wanted::Type);
  return found != nullptr && found->sort == Sort::Import ? &analysis.outlineOf(found->imported) : nullptr;
}

// Of `name` or `pkg.name`.
const Definition* resolve(Analysis& analysis, Tokens::Index token) {
  const Outline& outline = analysis.outlineOf(analysis.root);
  const Tokens& tokens = outline.tokens;
  if (!tokens.is(token, Name)) return nullptr;
  if (!tokens.is(token - 1, Dot))
    return outline.lookUp(tokens.textOf(token), tokens[token].begin, wantedAt(outline, token));
  const Outline* package = packageAt(analysis, token - 2);
  const Definition* member = package != nullptr ? package->findGlobal(tokens.textOf(token)) : nullptr;
  return member != nullptr && member->sort != Sort::Import ? member : nullptr;
}

}  // namespace

Tokens::Index wordAt(const Tokens& tokens, uint32_t offset) {
  const Tokens::Index next = tokens.from(offset);
  const auto isWord = [&](Tokens::Index i) { return tokens[i].kind >= Name && tokens[i].kind <= String; };
  if (isWord(next) && tokens[next].begin <= offset) return next;
  return isWord(next - 1) && tokens[next - 1].end == offset ? next - 1 : Tokens::kNone;
}

const Definition* definitionOf(Analysis& analysis, Tokens::Index token) {
  const Outline& outline = analysis.outlineOf(analysis.root);
  const Tokens& tokens = outline.tokens;
  if (const Definition* declared = outline.declaredAt(tokens[token].begin)) return declared;
  if (startsAnnotation(tokens, token - 1) || isKeyword(outline, token)) return nullptr;
  const Tokens::Index opener = tokens.openerAround(token);
  const bool startsArgument = token - 1 == opener || tokens.is(token - 1, Comma);
  if (!startsArgument || !tokens.is(opener, LeftParen) || !tokens.is(token + 1, Assign))
    return resolve(analysis, token);
  const Definition* op = calledOp(analysis, opener);
  if (op == nullptr) return nullptr;
  const auto member =
      std::ranges::find(op->locals, tokens.textOf(token), [](const auto& each) { return each.name.text; });
  return member != op->locals.end() && member->sort <= Sort::Input ? &*member : nullptr;
}

Base baseOf(Analysis& analysis, Tokens::Index dot) {
  const Tokens& tokens = analysis.outlineOf(analysis.root).tokens;
  const bool widened = tokens.is(dot - 1, RightParen) && tokens.textOf(tokens.partnerOf(dot - 1) - 1) == "wide";
  const Tokens::Index name = widened ? dot - 2 : dot - 1;
  Base base;
  if (const Definition* found = resolve(analysis, name)) {
    if (found->sort == Sort::Import) base.package = &analysis.outlineOf(found->imported);
    base.kinds = kindsOf(analysis, *found);
    if (found->sort == Sort::Set && base.kinds.size() > 1) base.kinds.clear();
  } else if (const std::optional<Kind> kind = findKind(tokens.textOf(name))) {
    base.kinds = {*kind};
  }
  if (widened) std::ranges::transform(base.kinds, base.kinds.begin(), wide);
  base.kinds = withoutRepetitions(base.kinds);
  return base;
}

const Definition* calledOp(Analysis& analysis, Tokens::Index opener) {
  const Outline& outline = analysis.outlineOf(analysis.root);
  const Tokens& tokens = outline.tokens;
  if (!tokens.is(opener, LeftParen)) return nullptr;
  const Tokens::Index callee = (tokens.is(opener - 1, RightBracket) ? tokens.partnerOf(opener - 1) : opener) - 1;
  const Definition* found = resolve(analysis, callee);
  return found != nullptr && found->sort == Sort::Op && found->name.span != tokens.spanOf(callee) ? found : nullptr;
}

bool startsAnnotation(const Tokens& tokens, Tokens::Index token) {
  return tokens.is(token, At) && !tokens.is(tokens.openerAround(token), LeftBracket);
}

bool precedesAttributeType(const Tokens& tokens, Tokens::Index token) {
  if (tokens.is(token, RightBracket) && tokens.is(token - 1, LeftBracket)) token -= 2;
  return tokens.is(token, Name) && tokens.textOf(token - 1) == "attr";
}

bool isKeyword(const Outline& outline, Tokens::Index token) {
  if (findWord(keywords(), outline.tokens.textOf(token)) == nullptr) return false;
  const uint32_t begin = outline.tokens[token].begin;
  return std::ranges::none_of(outline.file.exprs, [&](const syntax::Expr& expr) {
    return expr.form == syntax::Form::Name && expr.begin == begin;
  });
}

TypeSet kindsOf(const Analysis& analysis, const Definition& definition) {
  const check::Record& record = analysis.record;
  if (const auto set = record.sets.find(definition.name.span); set != record.sets.end()) {
    return withoutRepetitions(*set->second);
  }
  const auto variable = record.attributes.find(definition.name.span);
  return definition.sort == Sort::Type && variable != record.attributes.end() ? allowedKinds(*variable->second)
                                                                              : TypeSet{};
}

}  // namespace opc::lsp
