#include "interop/cpp/preprocess.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "diagnostics/codes/source.h"
#include "diagnostics/codes/tensorflow.h"
#include "interop/cpp/lexer.h"
#include "interop/cpp/macros.h"
#include "interop/cpp/wave.h"
#include "interop/cursor.h"
#include "interop/wide_text.h"
#include "support/limits.h"

namespace opc::interop {
namespace {

// With the lines that backslashes join to it.
std::string firstLineOf(std::string_view text) {
  std::string line;
  while (!text.empty() && text[0] != '\r' && text[0] != '\n') {
    const size_t splice = spliceLength(text);
    if (splice == 0 && (text[0] != ' ' || !line.ends_with(' '))) line += text[0];
    text.remove_prefix(std::max<size_t>(splice, 1));
  }
  return line;
}

using LineForm = PreparedFile::LineForm;

// Work is counted in tokens. Each byte of input earns more of it, so that only what grows faster than its text stops.
constexpr size_t kFreeWork = 2 * Limits::kOperations;
constexpr size_t kWorkPerByte = 64;
constexpr size_t kWorkPerFault = 1000;
constexpr size_t kWorkPerInclude = 100;
constexpr size_t kWorkPerLexer = 32;  // Wave starts one for each `##`, and for each number of the output
// A condition is evaluated recursively, and Wave takes quadratic time to spell out any part of a directive.
constexpr size_t kHeaviestDirective = 1024;
constexpr size_t kHeaviestStepInDirective = 16 * kHeaviestDirective;

// Each `##` reads the whole of its result again, and `#` copies its result for each token that it adds.
size_t workOf(const WaveUse& use) {
  const size_t copied = use.argumentWeight * std::max<size_t>(use.copies, 1);
  if (copied > Limits::kOperations) return copied;
  const size_t pasting = use.pastes * (kWorkPerLexer + ((use.definitionWeight + copied) / 16));
  const size_t quoting = std::min(use.quotes, use.copies) * use.argumentWeight * use.argumentWeight / 1024;
  return copied + pasting + quoting;
}

struct PastLimit {
  std::string what;
};

// Of the branches of an #if. The tokens so far are sound.
struct LostTrack {};

class Host final : public WaveHost {
 public:
  Host(CppFiles& cache, const Sources& sources) : cache_(cache), sources_(sources) {}

  TranslationUnit unit;
  Span site;  // the latest use of a macro outside any other

  // Wave's number for a file; 0 is the text that includes the first files.
  static uint32_t numberOf(FileId file) { return file.index + 1; }

  uint32_t resolve(std::string_view name) override {
    if (open_.empty()) return static_cast<uint32_t>(std::stoul(std::string(name.substr(1))));
    const FileId file = cache_.findHeader(spelled(name), open_.back());
    if (file && isWide(sources_[file].text)) {
      unit.errors.add(wideTextFault(file, sources_[file].text));
      return 0;
    }
    if (!file || (unit.files.contains(file) && cache_.prepared(file).once)) return 0;
    // A cycle without a guard would not compile.
    return std::ranges::find(open_, file) == open_.end() ? numberOf(file) : 0;
  }

  bool hasHeader(std::string_view name) override {
    spend(kWorkPerInclude);
    return cache_.hasHeader(spelled(name), open_.back());
  }

  std::string open(uint32_t number) override {
    const PreparedFile& file = cache_.prepared({number - 1});
    if (open_.size() > Limits::kNesting) throw PastLimit{fmt::format("includes nest deeper than {}", Limits::kNesting)};
    if (unit.files.insert(file.file).second) {
      allowance_ += kWorkPerByte * file.text.size();
      unit.registeringMacros.insert(file.registeringMacros.begin(), file.registeringMacros.end());
    }
    spend(kWorkPerInclude + file.text.size());
    open_.push_back(file.file);
    directiveWeight_ = 0;
    return file.text;
  }

  void close() override { open_.pop_back(); }

  void token(std::string_view text, WavePlace place) override {
    expanding_.clear();
    if (text.empty()) return;
    if (isDigit(text.front())) spend(kWorkPerLexer);
    const bool written = formAt(place) == LineForm::Code;
    // A type from one of the prelude's lists has no better place than the use of the list.
    const bool hidden = !written && sources_[spanAt(place).file].path.starts_with('<');
    unit.tokens.push_back({std::string(text), hidden ? site : spanAt(place), written ? Span() : site});
  }

  void beginMacro(const WaveUse& use) override {
    if (expanding_.empty()) {
      // A macro named by the last token of an expansion is still part of the use that began it.
      const LineForm form = formAt(use.call);
      if (form == LineForm::Code || form == LineForm::Condition || form == LineForm::Include) {
        siteForm_ = form;
        site = spanAt(use.call);
        const std::pair line(use.call.file, use.call.line);
        if (std::exchange(siteLine_, line) != line) directiveWeight_ = 0;
      }
      expansion_ = 0;
    }
    if (expanding_.size() >= Limits::kNesting)
      throw PastLimit{fmt::format("macros nest deeper than {}", Limits::kNesting)};
    const bool inherits = use.isOptional && !expanding_.empty();
    expanding_.push_back({inherits ? expanding_.back().copies : use.copies, use.isOptional});
    expand(workOf(use));
  }

  void substituted(size_t weight) override {
    expand(weight);
    limitDirective(weight, kHeaviestStepInDirective);
    if (expanding_.empty()) return;
    expanding_.back().copies = 0;
    if (expanding_.back().isOptional) expanding_.pop_back();
  }

  // What an argument expands to is paid for before Wave copies it. Any result is also handed up, which costs less.
  void endMacro(size_t weight) override {
    if (!expanding_.empty()) expanding_.pop_back();
    expand(1 + (weight / 8) + (expanding_.empty() ? 0 : weight * expanding_.back().copies));
    if (!expanding_.empty()) return;
    directiveWeight_ += weight;
    limitDirective(directiveWeight_, kHeaviestDirective);
  }

  void fault(WavePlace place, std::string_view description, bool abandoned) override {
    spend(kWorkPerFault);
    const LineForm form = formAt(place);
    if (form == LineForm::HugeDefinition) {
      site = spanAt(place);
      throw PastLimit{
          fmt::format("this macro has more than {} parameters or uses of __VA_OPT__", kMostMacroParameters)};
    }
    if (form == LineForm::Error) {
      const Span span = spanAt({place.file, place.line, 1});
      constexpr size_t kLongest = 200;
      unit.errors
          .report(span, code::kErrorDirective,
                  fmt::format("#{} is reached", firstLineOf(sources_.text(span).substr(0, kLongest))))
          .help("pass the -D and -I of your build");
      return;
    }
    if (form == LineForm::Condition && !abandoned) {
      const auto registers = [&](std::string_view word) {
        return isRegistrationMacro(word) || unit.registeringMacros.contains(word);
      };
      Unresolved gap{spanAt({place.file, place.line, 1}), "this condition cannot be evaluated, and is taken as false"};
      if (guards(place, registers)) {
        gap.losesOps = guards(place, declaresOps);
        unit.gaps.push_back(std::move(gap));
      } else {
        unit.otherConditions.emplace_back(unit.tokens.size(), std::move(gap));
      }
      return;
    }
    // A faulty #include or #define matters only if it is of a macro that registers.
    const bool isMinor = form == LineForm::Include || form == LineForm::OtherDirective;
    if (isMinor && !abandoned && description.find("#if") == std::string_view::npos) return;
    const std::string_view reason = description.substr(description.find(": ") + 2);
    unit.gaps.push_back(
        {expanding_.empty() ? spanAt(place) : site, fmt::format("this cannot be preprocessed: {}", reason)});
    if (form == LineForm::Condition || (siteForm_ == LineForm::Condition && !expanding_.empty())) throw LostTrack();
    expanding_.clear();
  }

 private:
  struct Expansion {
    size_t copies;  // how often it will copy an argument; 0 once it has
    bool isOptional;
  };

  // Of a header, whose name may be a reference to a literal.
  std::string_view spelled(std::string_view name) const {
    std::string_view reference = name.substr(1);
    return reference.starts_with('@') ? sources_.text(takeLiteralReference(reference)) : name;
  }

  void limitDirective(size_t weight, size_t most) {
    if (siteForm_ == LineForm::Code || weight <= most) return;
    unit.gaps.push_back({site, "the macros make this directive too long"});
    throw LostTrack();
  }

  const PreparedFile* fileAt(WavePlace place) {
    const FileId file{place.file - 1};
    return unit.files.contains(file) ? &cache_.prepared(file) : nullptr;
  }

  LineForm formAt(WavePlace place) {
    const PreparedFile* file = fileAt(place);
    const PreparedFile::Line* line = file != nullptr ? file->lineAt(place.line) : nullptr;
    return line != nullptr ? line->form : LineForm::OtherDirective;
  }

  Span spanAt(WavePlace place) {
    const PreparedFile* file = fileAt(place);
    return file != nullptr ? file->spanAt(place.line, place.column) : site;
  }

  // Whether the branches from the condition on hold a word that is wanted.
  template <class Wanted>
  bool guards(WavePlace condition, Wanted wanted) {
    const PreparedFile& file = *fileAt(condition);
    const PreparedFile::Line& line = *file.lineAt(condition.line);
    TextCursor cursor(std::string_view(file.text).substr(0, line.blockEnd), line.offset);
    for (; !cursor.atEnd(); cursor.advance()) {
      const std::string_view word = cursor.takeWhile(isWordCharacter);
      spend(1 + (word.size() / 16));
      if (wanted(word)) return true;
    }
    return false;
  }

  void expand(size_t weight) {
    expansion_ += weight;
    if (expansion_ > Limits::kOperations) {
      throw PastLimit{fmt::format("expanding this macro takes more than {} tokens", Limits::kOperations)};
    }
    spend(weight);
  }

  void spend(size_t work) {
    if (work > allowance_)
      throw PastLimit{fmt::format("macros and includes multiply this file more than {} times", kWorkPerByte)};
    allowance_ -= work;
  }

  CppFiles& cache_;
  const Sources& sources_;
  std::vector<FileId> open_;
  std::vector<Expansion> expanding_;
  LineForm siteForm_ = LineForm::Code;
  std::pair<uint32_t, size_t> siteLine_;
  size_t directiveWeight_ = 0;
  size_t expansion_ = 0;
  size_t allowance_ = kFreeWork;
};

}  // namespace

TranslationUnit preprocess(std::span<const FileId> files, CppFiles& cache, const Sources& sources,
                           Diagnostics& diagnostics) {
  std::string text;
  for (const FileId file : files) text += fmt::format("#include \"{}\"\n", Host::numberOf(file));
  Host host(cache, sources);
  host.site = {files.back()};
  try {
    runWave(text, host);
  } catch (const PastLimit& limit) {
    diagnostics.report(host.site, code::kLimitExceeded, limit.what);
    host.unit.finished = false;
  } catch (const LostTrack&) {
    host.unit.gaps.back().message += "; the rest of the file is not read";
    host.unit.gaps.back().losesOps = true;
  }
  matchBrackets(host.unit.tokens);
  return std::move(host.unit);
}

}  // namespace opc::interop
