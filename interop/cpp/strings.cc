#include "interop/cpp/strings.h"

#include "support/limits.h"

namespace opc::interop {

bool CppStrings::spend(size_t bytes) {
  if (bytes > Limits::kFileBytes - spent_) return false;
  spent_ += bytes;
  return true;
}

CppStrings::String CppStrings::add(Node node) {
  nodes_.push_back(std::move(node));
  return {static_cast<uint32_t>(nodes_.size() - 1)};
}

CppStrings::String CppStrings::add(SpelledText literal) {
  const size_t footprint = literal.footprint();
  return spend(footprint) ? add({std::move(literal), {}, footprint}) : String();
}

CppStrings::String CppStrings::join(std::vector<String> parts) {
  if (parts.size() == 1) return parts.front();
  size_t footprint = 1;
  for (const String part : parts) footprint += nodes_[part.index].footprint;
  return footprint <= Limits::kFileBytes ? add({{}, std::move(parts), footprint}) : String();
}

std::optional<SpelledText> CppStrings::spellOut(String string) {
  if (!string || !spend(nodes_[string.index].footprint)) return std::nullopt;
  SpelledText text;
  for (std::vector<String> pending = {string}; !pending.empty();) {
    const Node& node = nodes_[pending.back().index];
    pending.pop_back();
    text.append(node.literal);
    pending.insert(pending.end(), node.parts.rbegin(), node.parts.rend());
  }
  return text;
}

}  // namespace opc::interop
