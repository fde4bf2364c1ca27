// The tokens of a file and how its brackets pair, which can be told of a half-typed line too.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/syntax.h"
#include "frontend/token.h"

namespace opc::lsp {

// Tokens go by their index. Any index is valid: one outside the file gives an End, and kNone is such a one.
class Tokens {
 public:
  using Index = int64_t;
  static constexpr Index kNone = -1;

  // A file that is not UTF-8 has none.
  explicit Tokens(const syntax::File& file);

  const syntax::Token& operator[](Index i) const { return at(i).token; }
  bool is(Index i, syntax::TokenKind kind) const { return at(i).token.kind == kind; }
  std::string_view textOf(Index i) const {
    return text_.substr(at(i).token.begin, at(i).token.end - at(i).token.begin);
  }
  Span spanOf(Index i) const { return {file_, at(i).token.begin, at(i).token.end}; }
  // The other bracket of a pair, and the innermost opener around a token.
  Index partnerOf(Index i) const { return at(i).partner; }
  Index openerAround(Index i) const { return at(i).around; }
  // The innermost opener around what follows the token.
  Index openerAfter(Index i) const { return syntax::isOpener(at(i).token.kind) ? i : at(i).around; }

  // The first token that ends after `offset`.
  Index from(uint32_t offset) const;
  // The last token of the line that starts at `first`, brackets and all, but none that begins at `limit` or later.
  Index endOfLine(Index first, uint32_t limit) const;
  bool isInCommentOrLiteral(uint32_t offset) const;
  // The tokens of a span on one line, without comments, and cut short if they are many.
  std::string spelling(Span span) const;

 private:
  struct Entry {
    syntax::Token token;
    int32_t partner = kNone;
    int32_t around = kNone;
  };

  const Entry& at(Index i) const { return i >= 0 && i < std::ssize(entries_) ? entries_[i] : end_; }
  void pairBrackets(const syntax::File& file);

  FileId file_;
  std::string_view text_;
  std::vector<Entry> entries_;
  Entry end_;
};

}  // namespace opc::lsp
