#include "interop/torch/repair.h"

#include <fmt/format.h>

#include "interop/characters.h"

namespace opc::interop::torch {
namespace {

// The slips that people make, the likeliest first.
class Guesses {
 public:
  Guesses(std::string_view text, std::span<const Token> tokens, size_t unexpected)
      : text_(text), tokens_(tokens), at_(unexpected) {
    const Token& token = tokens[at_];
    if (isWord(spelling(at_))) edits.push_back({token.range, fmt::format("{}_", spelling(at_))});
    if (token.form == Form::Newline) edits.push_back({token.range, " "});
    if (at_ == 0) return;
    moveAlias();
    for (const size_t open : {at_ - 1, at_}) translateGeneric(open);
    wrapResults();
    translateParameter();
    if (spelling(at_).starts_with('{')) replaceBrackets();
    if (spelling(at_ - 1) == "=") makeOptional();
    for (const std::string_view missing : {",", ")", "]", " -> ()", ") -> ()", " ()", " ->", " x"})
      edits.push_back({tokens[at_ - 1].range, fmt::format("{}{}", spelling(at_ - 1), missing)});
    remove(at_, at_);                       // Tensor& x
    remove(at_ - 1, at_ - 1);               // a trailing comma
    if (at_ > 1) remove(at_ - 2, at_ - 2);  // const Tensor x
  }

  std::vector<Edit> edits;

 private:
  std::string_view spelling(size_t index) const { return tokens_[index].range.of(text_); }
  Range between(size_t first, size_t last) const { return tokens_[first].range.through(tokens_[last].range); }

  // The End token if there is none.
  size_t next(size_t from, std::string_view wanted) const {
    while (tokens_[from].form != Form::End && spelling(from) != wanted) ++from;
    return from;
  }

  void remove(size_t first, size_t last) {
    if (last + 1 < tokens_.size()) edits.push_back({between(first, last), ""});
  }

  // Tensor?(a!) and Tensor?!
  void moveAlias() {
    if (tokens_[at_ - 1].form != Form::Question) return;
    const size_t last = tokens_[at_].form == Form::Open ? next(at_, ")") : at_;
    edits.push_back({between(at_ - 1, last), fmt::format("{}?", between(at_, last).of(text_))});
  }

  // Python's Optional[Tensor], and C++'s optional<Tensor>.
  void translateGeneric(size_t open) {
    if (open == 0 || !isOneOf(spelling(open), {"[", "<"})) return;
    const size_t close = next(open, spelling(open) == "[" ? "]" : ">");
    if (close <= open + 1) return;
    const std::string_view name = spelling(open - 1);
    const std::string_view inner = between(open + 1, close - 1).of(text_);
    std::string type = fmt::format("{}({})", isOneOf(name, {"Tuple", "tuple"}) ? "" : name, inner);
    if (isOneOf(name, {"Optional", "optional"})) type = fmt::format("{}?", inner);
    if (isOneOf(name, {"List", "list", "Sequence", "vector"})) type = fmt::format("{}[]", inner);
    edits.push_back({between(open - 1, close), std::move(type)});
  }

  // `const Tensor& x`, `at::Tensor x`, `x: Tensor` and `=torch.float32`
  void translateParameter() {
    if (tokens_[at_].form == Form::End) return;
    if (at_ > 1 && spelling(at_ - 2) == "const" && spelling(at_) == "&")
      edits.push_back({between(at_ - 2, at_), std::string(spelling(at_ - 1))});
    if (spelling(at_ - 1) == "torch" && spelling(at_) == ".") remove(at_ - 1, at_);
    if (spelling(at_) != ":") return;
    if (spelling(at_ + 1) == ":") return remove(at_ - 1, at_ + 1);
    edits.push_back({between(at_ - 1, at_ + 1), fmt::format("{} {}", spelling(at_ + 1), spelling(at_ - 1))});
  }

  // -> Tensor, Tensor
  void wrapResults() {
    if (tokens_[at_].form != Form::Comma) return;
    size_t first = at_;
    while (first > 0 && !(spelling(first - 1) == "->" && first > 1 && spelling(first - 2) == ")")) --first;
    const Range results = between(first, tokens_.size() - 2);
    edits.push_back({results, fmt::format("({})", results.of(text_))});
  }

  // int[] x={1, 2}
  void replaceBrackets() {
    const Range list = between(at_, next(at_, "}"));
    const std::string_view inner = list.of(text_).substr(1);
    edits.push_back({list, fmt::format("[{}]", inner.substr(0, inner.size() - 1))});
  }

  // Tensor? x={}, or nothing after the `=`.
  void makeOptional() {
    const size_t last = spelling(at_) == "{" ? next(at_, "}") : at_ - 1;
    edits.push_back({between(at_ - 1, last), "=None"});
  }

  std::string_view text_;
  std::span<const Token> tokens_;
  size_t at_;
};

}  // namespace

std::optional<Edit> findRepair(std::string_view text, std::span<const Token> tokens, size_t unexpected,
                               TypeVariables variables) {
  std::optional<Edit> partial;  // which leaves only faults that are far from it
  for (Edit& edit : Guesses(text, tokens, unexpected).edits) {
    const std::string edited =
        std::string(text).replace(edit.range.begin, edit.range.end - edit.range.begin, edit.text);
    const Parsed parsed = parse(edited, tokenize(edited), variables);
    if (parsed.faults.empty()) return std::move(edit);
    const bool isElsewhere = std::ranges::all_of(parsed.faults, [&](const Fault& fault) {
      constexpr size_t kNearby = 24;
      return fault.range.end + kNearby < edit.range.begin || fault.range.begin > edit.range.end + kNearby;
    });
    if (!partial && isElsewhere && (!parsed.unexpected || *parsed.unexpected > unexpected)) partial = std::move(edit);
  }
  return partial;
}

}  // namespace opc::interop::torch
