#include "interop/cpp/macros.h"

#include "interop/cursor.h"
#include "interop/wide_text.h"

namespace opc::interop {

bool isOpMacro(std::string_view word) { return word == "REGISTER_OP" || word == "REGISTER_SYSTEM_OP"; }

bool isTensorFlowMacro(std::string_view word) {
  return isOpMacro(word) || word == "REGISTER_KERNEL_BUILDER" || word == "REGISTER_SYSTEM_KERNEL_BUILDER";
}

std::optional<BlockForm> findBlockMacro(std::string_view word) {
  TextCursor cursor(word);
  cursor.take("STABLE_");
  if (!cursor.take("TORCH_LIBRARY")) return std::nullopt;
  BlockForm form = cursor.take("_FRAGMENT") ? BlockForm::Fragment : BlockForm::Library;
  if (form == BlockForm::Library && cursor.take("_IMPL")) form = BlockForm::Impl;
  cursor.take("_EXPAND");
  return cursor.atEnd() ? std::optional(form) : std::nullopt;
}

bool isRegistrationMacro(std::string_view word) { return isTensorFlowMacro(word) || findBlockMacro(word); }

bool declaresOps(std::string_view word) {
  return isOpMacro(word) || findBlockMacro(word).value_or(BlockForm::Impl) != BlockForm::Impl;
}

bool isPredefined(std::string_view word) { return isRegistrationMacro(word) && !word.ends_with("_EXPAND"); }

bool mentionsRegistration(std::string_view text, Framework framework) {
  if (isWide(text)) return mentionsRegistration(asciiOf(text), framework);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (framework == Framework::Torch) return has("TORCH_LIBRARY") || has("RegisterOperators");
  // A macro from a header that is missing, or is TensorFlow's own, may register too.
  if (has("REGISTER") && has("tensorflow")) return true;
  for (TextCursor cursor(text); !cursor.atEnd();) {
    cursor.advance(cursor.rest().find("REGISTER_"));
    const std::string_view word = cursor.takeWhile(isWordCharacter);
    if (isTensorFlowMacro(word) || word.starts_with("REGISTER_RESOURCE_HANDLE_")) return true;
  }
  return false;
}

}  // namespace opc::interop
