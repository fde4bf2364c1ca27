#include "interop/wide_text.h"

#include <fmt/format.h>

#include "diagnostics/codes/syntax.h"
#include "frontend/unicode.h"
#include "interop/characters.h"

namespace opc::interop {

bool isWide(std::string_view text) { return !syntax::wideEncodingOf(text).empty(); }

std::string asciiOf(std::string_view text) {
  std::string ascii(text);
  std::erase_if(ascii, [](char c) { return c == '\0' || !isAscii(c); });
  return ascii;
}

Diagnostic wideTextFault(FileId file, std::string_view text) {
  Diagnostic fault{code::kBadEncoding, {file}, fmt::format("the file is {}, not UTF-8", syntax::wideEncodingOf(text))};
  return fault.help("save it as UTF-8");
}

}  // namespace opc::interop
