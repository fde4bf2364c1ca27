#include "lsp/tokens.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/lexer.h"
#include "frontend/unicode.h"

namespace opc::lsp {

using enum syntax::TokenKind;
using syntax::Token;

Tokens::Tokens(const syntax::File& file) : file_(file.id), text_(file.text) {
  const auto size = static_cast<uint32_t>(text_.size());
  end_.token = {.begin = size, .end = size};
  if (Diagnostics reported; !syntax::checkEncoding(file_, text_, reported)) return;
  const syntax::Lexer lexer(file_, text_);
  Token token = lexer.scan(0);
  for (; token.kind != End; token = lexer.after(token)) entries_.push_back({token});
  end_.token = token;
  pairBrackets(file);
}

// A bracket that is never closed ends with its block, or else where the parser found the next declaration.
void Tokens::pairBrackets(const syntax::File& file) {
  std::unordered_set<Index> keywords;
  const auto addKeywords = [&](const auto& declarations) {
    for (const auto& each : declarations) keywords.insert(from(each.name.span.begin) - 1);
  };
  addKeywords(file.types);
  addKeywords(file.funcs);
  addKeywords(file.ops);
  addKeywords(file.consts);
  std::erase_if(keywords, [&](Index i) { return !is(i, Name) || !(*this)[i].startsLine; });
  std::erase_if(keywords, [&](Index i) { return (*this)[i + 1].startsLine; });  // a bare name in a `const` group

  std::vector<int32_t> open;
  size_t braces = 0;
  for (int32_t i = 0; i < std::ssize(entries_); ++i) {
    const syntax::TokenKind kind = entries_[i].token.kind;
    if (keywords.contains(i)) {
      open.clear();
      braces = 0;
    }
    while (kind == RightBrace && braces > 0 && !is(open.back(), LeftBrace)) open.pop_back();
    if (!open.empty() && kind == closerOf(entries_[open.back()].token.kind)) {
      entries_[i].partner = open.back();
      entries_[open.back()].partner = i;
      open.pop_back();
      braces -= kind == RightBrace ? 1 : 0;
    }
    if (!open.empty()) entries_[i].around = open.back();
    if (isOpener(kind)) open.push_back(i);
    braces += kind == LeftBrace ? 1 : 0;
  }
}

Tokens::Index Tokens::from(uint32_t offset) const {
  const auto endOf = [](const Entry& entry) { return entry.token.end; };
  return std::ranges::upper_bound(entries_, offset, {}, endOf) - entries_.begin();
}

Tokens::Index Tokens::endOfLine(Index first, uint32_t limit) const {
  const Index around = openerAround(first);
  for (Index i = first;; ++i) {
    const Token& next = (*this)[i + 1];
    if (next.kind == End || next.begin >= limit) return i;
    if (openerAfter(i) != around) continue;
    if (next.kind == Semicolon || isCloser(next.kind) || (next.startsLine && endsOperand((*this)[i].kind))) return i;
  }
}

bool Tokens::isInCommentOrLiteral(uint32_t offset) const {
  const Token& touched = (*this)[offset > 0 ? from(offset - 1) : 0];
  if (touched.begin < offset) {
    const bool quoted = touched.kind == String || touched.kind == Rune;
    return quoted ? offset < touched.end
                  : touched.kind == Bad || (touched.kind >= Integer && touched.kind <= Imaginary);
  }
  for (std::string_view gap = text_.substr(touched.gap, offset - touched.gap);;) {
    const size_t start = gap.find('/');
    if (start == std::string_view::npos) return false;
    const std::string_view closer = gap.substr(start).starts_with("/*") ? "*/" : "\n";
    const size_t end = gap.find(closer, start + 2);
    if (end == std::string_view::npos) return true;
    gap.remove_prefix(end + closer.size());
  }
}

std::string Tokens::spelling(Span span) const {
  constexpr size_t kLongest = 500;
  std::string text;
  for (Index i = from(span.begin); !is(i, End) && (*this)[i].begin < span.end; ++i) {
    const Token& token = (*this)[i];
    if (text.size() + textOf(i).size() > kLongest) return text + " ...";
    if (token.kind == Comma && isCloser((*this)[i + 1].kind)) continue;
    if (!text.empty() && token.gap < token.begin && !isOpener((*this)[i - 1].kind) && !isCloser(token.kind))
      text += ' ';
    text += textOf(i);
  }
  return text;
}

}  // namespace opc::lsp
