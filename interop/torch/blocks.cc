#include "interop/torch/blocks.h"

#include <fmt/format.h>

#include <algorithm>

#include "interop/characters.h"
#include "interop/torch/schema.h"

namespace opc::interop::torch {
namespace {

// As code generators mark the places that they fill in.
bool hasPlaceholder(std::string_view text) {
  const size_t open = text.find("{{");
  return (open != std::string_view::npos && open + 2 < text.size() &&
          (text[open + 2] == ' ' || isLetter(text[open + 2]))) ||
         text.find("${") != std::string_view::npos;
}

class BlockReader {
 public:
  BlockReader(const TranslationUnit& unit, const Sources& sources)
      : unit_(unit), sources_(sources), tokens_(unit.tokens), definitions_(sources) {}

  std::vector<Block> read() && {
    for (index_ = 0; index_ < tokens_.size(); ++index_) {
      definitions_.visit(tokens_, index_);
      const std::string& word = tokens_[index_].text;
      if (index_ < readUpTo_) continue;
      if (index_ < blockEnd_) {
        readInBlock();
      } else if (word == "RegisterOperators") {
        readOperators();
      } else if (const std::optional<BlockForm> form = findBlockMacro(word)) {
        openBlock(*form);
      }
    }
    kernels_.addLaterBodies();
    return std::move(blocks_);
  }

 private:
  size_t indexOf(CppTokens rest) const { return tokens_.size() - rest.size(); }

  void openBlock(BlockForm form) {
    const CppToken& macro = tokens_[index_];
    Block& block = blocks_.emplace_back(Block{.form = form, .span = macro.span, .site = macro.site});
    CppTokens rest = tokens_.subspan(index_ + 1);
    const std::vector<CppTokens> arguments = splitArguments(takeGroup(rest, "(").value_or(CppTokens()));
    const size_t begin = indexOf(rest);
    if (arguments.size() != (form == BlockForm::Impl ? 3 : 2) || arguments.back().size() != 1 ||
        !takeGroup(rest, "{")) {
      block.form = BlockForm::Fragment;
      block.gaps.push_back(
          {macro.span, fmt::format("the block of {} cannot be found", macro.text), form != BlockForm::Impl});
      return;
    }
    readSpace(block, macro, arguments[0]);
    if (form == BlockForm::Impl) block.key = readBlockKey(arguments[1]);
    variable_ = arguments.back()[0].text;
    kernels_.forgetUses();
    readUpTo_ = begin;
    blockEnd_ = indexOf(rest);
    const auto& conditions = unit_.otherConditions;
    for (auto each = std::ranges::upper_bound(conditions, begin, {}, &std::pair<size_t, Unresolved>::first);
         each != conditions.end() && each->first < blockEnd_; ++each) {
      block.gaps.push_back({each->second.span, each->second.message, form != BlockForm::Impl});
    }
  }

  void readSpace(Block& block, const CppToken& macro, CppTokens written) const {
    for (const CppToken& token : written) block.space += token.text;
    // TORCH_LIBRARY alone takes its namespace as it is written, which is why projects wrap it in an _EXPAND.
    const bool isVerbatim = block.form == BlockForm::Library && isPredefined(macro.text) && !macro.site.file;
    if (isVerbatim && written.size() == 1 && written[0].site.file && isWord(sources_.text(written[0].site)))
      block.space = sources_.text(written[0].site);
    // `_C` is a namespace, and TORCH_EXTENSION_NAME is not.
    const bool isOfBuild = !isVerbatim && isMacroName(block.space) && block.space.find('_', 1) != std::string::npos;
    block.isSpaceKnown = written.size() == 1 && isWord(block.space) && !isOfBuild;
  }

  void readInBlock() {
    const CppToken& token = tokens_[index_];
    CppTokens rest = tokens_.subspan(index_ + 1);
    if (isOneOf(tokens_[index_ - 1].text, {".", "->", "::"})) return;
    if (token.text == variable_ && startsWith(rest, ".")) {
      readChain(rest);
    } else if (token.text == variable_ && !startsWith(rest, ";")) {
      addGap(token.span, fmt::format("what is done with {} here cannot be followed", variable_));
    } else if (token.text == "using") {
      const bool isNamespace = take(rest, "namespace");
      const std::string name = takeName(rest);
      if (startsWith(rest, ";")) kernels_.use(isNamespace ? name + "::" : name);
    } else if (isOneOf(token.text, {"if", "else", "switch"}) && index_ >= conditionalEnd_) {
      take(rest, "constexpr");
      takeGroup(rest, "(");
      while (!rest.empty() && !takeGroup(rest, "{") && !take(rest, ";"))
        rest = rest.subspan(std::min<size_t>(1 + rest[0].toCloser, rest.size()));
      conditionalEnd_ = indexOf(rest);
    } else if (isMacroName(token.text) && isOneOf(tokens_[index_ - 1].text, {"{", "}", ";", ")"}) &&
               !isTorchMacro(token.text) && takeGroup(rest, "(") && !startsWith(rest, "<<")) {
      addGap(token.span, fmt::format("the macro {} is not defined; -I finds its header", token.text));
      readUpTo_ = indexOf(rest);
    }
  }

  void addGap(Span span, std::string message) {
    Block& block = blocks_.back();
    if (std::ranges::count(block.gaps, message, &Unresolved::message) == 0 && block.gaps.size() < kMostGaps)
      block.gaps.push_back({span, std::move(message), block.form != BlockForm::Impl});
  }

  void readChain(CppTokens rest) {
    Block& block = blocks_.back();
    while (const std::optional<Call> call = takeCall(rest)) {
      readUpTo_ = indexOf(rest);
      if (call->name == "class_") return;  // the calls that follow are its methods
      if (call->name == "def" || call->name == "impl") {
        block.entries.push_back(readEntry(*call));
      } else if (isOneOf(call->name, {"set_python_module", "impl_abstract_pystub"})) {
        block.hasPythonModule = true;
      } else if (call->name != "fallback") {
        addGap(call->span, fmt::format("{} is not a call that opc knows", call->name));
      }
    }
  }

  Entry readEntry(const Call& call) {
    Entry entry{.defines = call.name != "impl", .span = call.span, .site = tokens_[index_].site};
    entry.isConditional = index_ < conditionalEnd_;
    entry.text = readText(call.argument(0));
    entry.textSpan = call.spanOfArgument(0);
    const bool hasKey = !entry.defines && call.arguments.size() > 2 && !hasToken(call.argument(2), "_RegisterOrVerify");
    const CppTokens given = call.argument(hasKey ? 2 : 1);
    const bool isLambda = startsWith(given, "[");
    if (entry.defines && (given.empty() || startsWith(given, "{") || (!isLambda && hasToken(given, "Tag"))))
      return entry;
    entry.kernel = kernels_.read(given, call.span);
    if (hasKey) entry.kernel->key = readKey(call.argument(1));
    const bool isSurelyKernel = entry.kernel->function || isLambda || startsWith(given, "&") ||
                                hasToken(given, "TORCH_FN") || hasToken(given, "dispatch");
    if (call.name != "def" || call.arguments.size() != 2 || isSurelyKernel) return entry;
    entry.kernel.reset();
    entry.mayHaveKernel = !given.back().text.ends_with("tags") && !given.back().text.ends_with("Tags");
    return entry;
  }

  std::optional<SpelledText> readText(CppTokens expression) {
    CppTokens rest = expression;
    if (withoutQualifiers(takeName(rest)) == "schema") {
      const std::vector<CppTokens> arguments = splitArguments(takeGroup(rest, "(").value_or(CppTokens()));
      if (!arguments.empty() && rest.empty()) expression = arguments[0];
    }
    std::optional<SpelledText> text = definitions_.text(expression);
    return text && hasPlaceholder(text->bytes()) ? std::nullopt : text;
  }

  // `RegisterOperators().op(...)`, `RegisterOperators(name, kernel)` or `RegisterOperators variable(name, kernel)`.
  void readOperators() {
    const CppToken& start = tokens_[index_];
    CppTokens rest = tokens_.subspan(index_ + 1);
    if (startsWith(rest, "::")) return;
    takeName(rest);
    const std::optional<CppTokens> arguments = takeGroup(rest, "(");
    // TorchScript has a class of the same name, which takes a list.
    if (!arguments || startsWith(*arguments, "{")) return;
    std::optional<Call> call = Call{"op", start.span, {}, splitArguments(*arguments)};
    for (call = arguments->empty() ? takeCall(rest) : call; call && call->name == "op"; call = takeCall(rest)) {
      Entry entry = readEntry(*call);
      const std::string_view text = entry.text ? std::string_view(entry.text->bytes()) : "";
      const std::optional<OpName> name = leadingName(text);
      const std::string space = name ? name->space : "";
      blocks_.push_back({.space = space, .isSpaceKnown = !space.empty(), .span = call->span, .site = start.site});
      blocks_.back().entries.push_back(std::move(entry));
    }
    readUpTo_ = indexOf(rest);
  }

  static constexpr size_t kMostGaps = 16;

  const TranslationUnit& unit_;
  const Sources& sources_;
  CppTokens tokens_;
  CppDefinitions definitions_;
  KernelReader kernels_{definitions_};
  std::vector<Block> blocks_;
  std::string variable_;
  size_t index_ = 0;
  size_t readUpTo_ = 0;
  size_t blockEnd_ = 0;
  size_t conditionalEnd_ = 0;
};

}  // namespace

std::vector<Block> findBlocks(const TranslationUnit& unit, const Sources& sources) {
  return BlockReader(unit, sources).read();
}

}  // namespace opc::interop::torch
