// Reading text that may not be valid UTF-8, and showing it safely on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace opc {

// The bytes of the first character of `text`, which is not empty. An invalid byte is a character of its own.
size_t characterSize(std::string_view text);

// Appends the first character of `text` as a terminal may show it, and returns the cells that it fills. A tab
// becomes blanks, an invalid byte <FF>, and a control or invisible character <U+001B>.
size_t appendVisible(std::string& out, std::string_view text);

// All of `text` in that form.
std::string visible(std::string_view text);

}  // namespace opc
