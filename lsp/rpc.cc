#include "lsp/rpc.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/limits.h"

namespace opc::lsp {
namespace {

// Where the closing quote is, or the end of the content.
size_t endOfString(std::string_view content, size_t opening) {
  for (size_t at = opening; (at = content.find('"', at + 1)) != std::string_view::npos;) {
    const size_t backslashes = at - 1 - content.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return content.size();
}

// Before parsing, since each level costs the parser a hundred times its byte.
void checkNesting(std::string_view content) {
  int depth = 0;
  for (size_t at = 0; at < content.size(); ++at) {
    const char c = content[at];
    if (c == '"') at = endOfString(content, at);
    if (c == '\\') ++at;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > Limits::kNesting) {
      throw RpcError(RpcError::kParseError, fmt::format("nesting is deeper than {}", Limits::kNesting));
    }
  }
}

}  // namespace

Json parseMessage(std::string_view content) {
  constexpr size_t kLongestReason = 300;  // the parser quotes the whole of a bad token
  checkNesting(content);
  try {
    return Json::parse(content);
  } catch (const Json::exception& error) {
    throw RpcError(RpcError::kParseError, std::string(std::string_view(error.what()).substr(0, kLongestReason)));
  }
}

RpcValue RpcValue::operator[](const std::string& key) const {
  static const Json kAbsent;
  const auto found = value_.find(key);
  return {found != value_.end() ? *found : kAbsent, path_ + '.' + key};
}

bool RpcValue::lists(std::string_view item) const {
  const auto matches = [&](const Json& each) { return each.is_string() && each.get_ref<const std::string&>() == item; };
  return value_.is_array() && std::any_of(value_.begin(), value_.end(), matches);
}

bool RpcValue::prefers(std::string_view item) const {
  return value_.is_array() && !value_.empty() && value_.front() == std::string(item);
}

const Json& RpcValue::object() const {
  if (!value_.is_object()) refuse("an object");
  return value_;
}

const std::string& RpcValue::string() const {
  if (!value_.is_string()) refuse("a string");
  return value_.get_ref<const std::string&>();
}

int32_t RpcValue::integer(int32_t lowest) const {
  if (!value_.is_number_integer() || value_.get<double>() < lowest || value_.get<double>() > INT32_MAX) {
    refuse(fmt::format("an integer from {} to {}", lowest, INT32_MAX));
  }
  return value_.get<int32_t>();
}

Position RpcValue::position() const {
  return {static_cast<uint32_t>((*this)["line"].integer(0)), static_cast<uint32_t>((*this)["character"].integer(0))};
}

std::vector<RpcValue> RpcValue::items() const {
  if (!value_.is_array()) refuse("an array");
  std::vector<RpcValue> all;
  for (const Json& item : value_) all.emplace_back(item, fmt::format("{}[{}]", path_, all.size()));
  return all;
}

void RpcValue::refuse(std::string_view wanted) const {
  throw RpcError(RpcError::kInvalidParams, fmt::format("{} must be {}", path_, wanted));
}

}  // namespace opc::lsp
