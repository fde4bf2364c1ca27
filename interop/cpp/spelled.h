#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/source.h"
#include "interop/cpp/tokens.h"

namespace opc::interop {

// The value of a C++ string, which knows where each of its bytes was written.
class SpelledText {
 public:
  const std::string& bytes() const { return bytes_; }
  size_t footprint() const { return bytes_.size() + (pieces_.size() * sizeof(Piece)); }

  // Where the bytes [begin, end) were written. An empty range gives the next character, at the end the closing quote.
  Span span(size_t begin, size_t end) const;
  Span span(std::string_view part) const;  // a view of bytes()
  Span span() const { return span(0, bytes_.size()); }

  // If the span is as long as the bytes, it is taken to spell them one by one.
  void append(std::string_view bytes, Span span);
  void append(const SpelledText& other);
  // Every byte of these stands at the whole span.
  void appendUnspelled(std::string_view bytes, Span span);

  // A string literal that came through the preprocessor, or that `#` made there.
  static SpelledText ofToken(const CppToken& token, const Sources& sources);

 private:
  struct Piece {
    size_t offset;
    Span span;
    bool verbatim;
  };

  Span spanOfByte(size_t offset) const;
  void appendRaw(std::string_view literal, Span span);
  void appendEscaped(std::string_view literal, Span span);

  std::string bytes_;
  std::vector<Piece> pieces_;
};

}  // namespace opc::interop
