#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opc {

// The candidate that `written` is most likely a misspelling of, or nothing.
std::string_view closestWord(std::string_view written, const std::vector<std::string_view>& candidates);

// "; did you mean `word`?" for the end of a one-line message, or nothing.
std::string didYouMean(std::string_view written, const std::vector<std::string_view>& candidates);

}  // namespace opc
