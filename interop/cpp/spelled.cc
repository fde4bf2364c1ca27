#include "interop/cpp/spelled.h"

#include <algorithm>

#include "interop/cpp/lexer.h"
#include "interop/cpp/prepare.h"
#include "interop/escapes.h"

namespace opc::interop {
namespace {

Span part(Span whole, size_t begin, size_t end) {
  return {whole.file, static_cast<uint32_t>(whole.begin + begin), static_cast<uint32_t>(whole.begin + end)};
}

// `#x` quotes the references to any literals in x, which stand for their spelling.
std::string stringized(std::string_view contents, const Sources& sources) {
  constexpr std::string_view kQuote = "\\\"";
  std::string text;
  for (size_t at = 0; (at = contents.find("\\\"@")) != std::string_view::npos;) {
    text += contents.substr(0, at);
    contents.remove_prefix(at + kQuote.size());
    text += sources.text(takeLiteralReference(contents));
    contents.remove_prefix(std::min(contents.find('"') + 1, contents.size()));
  }
  return text.append(contents);
}

}  // namespace

Span SpelledText::spanOfByte(size_t offset) const {
  const Piece& piece = *std::prev(std::ranges::upper_bound(pieces_, offset, {}, &Piece::offset));
  return piece.verbatim ? part(piece.span, offset - piece.offset, offset - piece.offset + 1) : piece.span;
}

Span SpelledText::span(size_t begin, size_t end) const {
  const Span first = spanOfByte(std::min(begin, bytes_.size()));
  if (begin >= std::min(end, bytes_.size())) return first;
  const Span last = spanOfByte(std::min(end, bytes_.size()) - 1);
  // Escapes and adjacent literals take room, but a piece from a macro or constant lies farther off.
  const size_t farthest = (4 * (end - begin)) + 64;
  const bool together = first.file == last.file && first.begin <= last.begin && last.end - first.begin <= farthest;
  return together ? first.through(last) : first;
}

Span SpelledText::span(std::string_view part) const {
  const auto begin = static_cast<size_t>(part.data() - bytes_.data());
  return span(begin, begin + part.size());
}

void SpelledText::append(std::string_view bytes, Span span) {
  pieces_.push_back({bytes_.size(), span, !bytes.empty() && bytes.size() == span.end - span.begin});
  bytes_ += bytes;
}

void SpelledText::appendUnspelled(std::string_view bytes, Span span) {
  pieces_.push_back({bytes_.size(), span, false});
  bytes_ += bytes;
}

void SpelledText::append(const SpelledText& other) {
  for (const Piece& piece : other.pieces_)
    pieces_.push_back({bytes_.size() + piece.offset, piece.span, piece.verbatim});
  bytes_ += other.bytes_;
}

// A compiler reads CR LF, or CR alone, as one line end, even here.
void SpelledText::appendRaw(std::string_view literal, Span span) {
  const size_t open = literal.find('(');
  const size_t close = literal.rfind(')');
  for (size_t begin = open + 1; begin < close;) {
    const size_t end = std::min(literal.find('\r', begin), close);
    append(literal.substr(begin, end - begin), part(span, begin, end));
    if (end < close && literal[end + 1] != '\n') append("\n", part(span, end, end + 1));
    begin = end + 1;
  }
  append("", part(span, close, close + 1));
}

void SpelledText::appendEscaped(std::string_view literal, Span span) {
  TextCursor cursor(literal.substr(0, literal.size() - 1), literal.find('"') + 1);
  while (!cursor.atEnd()) {
    const size_t begin = cursor.offset();
    if (cursor.peek() != '\\') {
      const std::string_view plain = cursor.takeWhile([](char c) { return c != '\\'; });
      append(plain, part(span, begin, cursor.offset()));
    } else if (const size_t splice = spliceLength(cursor.rest())) {
      cursor.advance(splice);
    } else {
      // Compilers take an unknown escape for the character itself.
      const std::optional<std::string> bytes = takeEscape(cursor, HexDigits::Any);
      append(bytes ? *bytes : cursor.since(begin + 1), part(span, begin, cursor.offset()));
    }
  }
  append("", part(span, literal.size() - 1, literal.size()));
}

SpelledText SpelledText::ofToken(const CppToken& token, const Sources& sources) {
  SpelledText text;
  std::string_view contents = std::string_view(token.text).substr(1, token.text.size() - 2);
  if (!contents.starts_with('@')) {
    text.append(stringized(contents, sources), token.site.file ? token.site : token.span);
    return text;
  }
  const Span span = takeLiteralReference(contents);
  const std::string_view literal = sources.text(span);
  if (literal.substr(0, literal.find('"')).ends_with('R')) {
    text.appendRaw(literal, span);
  } else {
    text.appendEscaped(literal, span);
  }
  return text;
}

}  // namespace opc::interop
