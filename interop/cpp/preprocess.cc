#include "interop/cpp/preprocess.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "diagnostics/codes/source.h"
#include "interop/cpp/wave.h"
#include "interop/cursor.h"
#include "support/limits.h"

namespace opc::interop {
namespace {

using LineForm = PreparedFile::LineForm;

// Work is counted in tokens. Each byte of input earns more of it, so that only what grows faster than its text stops.
constexpr size_t kFreeWork = 2 * Limits::kOperations;
constexpr size_t kWorkPerByte = 64;
constexpr size_t kWorkPerFault = 1000;
constexpr size_t kWorkPerInclude = 100;
// Wave evaluates a condition recursively.
constexpr size_t kHeaviestCondition = 1024;

struct PastLimit {
  std::string what;
};

// Of the branches of an #if. The tokens so far are sound.
struct LostTrack {};

class Host final : public WaveHost {
 public:
  Host(CppFiles& cache, const Sources& sources) : cache_(cache), sources_(sources) {}

  Unit unit;
  Span site;  // the latest use of a macro outside any other

  // Wave's number for a file; 0 is the text that includes the first files.
  static uint32_t numberOf(FileId file) { return file.index + 1; }

  uint32_t resolve(std::string_view name) override {
    if (open_.empty()) return static_cast<uint32_t>(std::stoul(std::string(name.substr(1))));
    if (std::string_view reference = name.substr(1); reference.starts_with('@')) {
      name = sources_.text(takeLiteralReference(reference));
    }
    const FileId file = cache_.findHeader(name, open_.back());
    if (!file || (unit.files.contains(file) && cache_.prepared(file).once)) return 0;
    // A cycle without a guard would not compile.
    return std::ranges::find(open_, file) == open_.end() ? numberOf(file) : 0;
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
    conditionWeight_ = 0;
    return file.text;
  }

  void close() override { open_.pop_back(); }

  void token(std::string_view text, WavePlace place) override {
    copies_.clear();
    if (text.empty()) return;
    const bool written = formAt(place) == LineForm::Code;
    // A type from one of the prelude's lists has no better place than the use of the list.
    const bool hidden = !written && sources_[spanAt(place).file].path.starts_with('<');
    unit.tokens.push_back({std::string(text), hidden ? site : spanAt(place), written ? Span() : site});
  }

  void beginMacro(WavePlace call, size_t argumentWeight, size_t copies) override {
    if (copies_.empty()) {
      // A macro named by the last token of an expansion is still part of the use that began it.
      if (const LineForm form = formAt(call); form == LineForm::Condition || form == LineForm::Code) {
        inCondition_ = form == LineForm::Condition;
        site = spanAt(call);
        const std::pair line(call.file, call.line);
        if (std::exchange(siteLine_, line) != line) conditionWeight_ = 0;
      }
      expansion_ = 0;
    }
    if (copies_.size() >= Limits::kNesting)
      throw PastLimit{fmt::format("macros nest deeper than {}", Limits::kNesting)};
    copies_.push_back(copies);
    expand(argumentWeight * std::max<size_t>(copies, 1));
  }

  void substituted(size_t weight) override {
    if (!copies_.empty()) copies_.back() = 0;
    expand(weight);
  }

  // What an argument expands to is paid for before Wave copies it.
  void endMacro(size_t weight) override {
    if (!copies_.empty()) copies_.pop_back();
    expand(1 + (copies_.empty() ? 0 : weight * copies_.back()));
    if (!inCondition_ || !copies_.empty()) return;
    conditionWeight_ += weight;
    if (conditionWeight_ <= kHeaviestCondition) return;
    unit.gaps.push_back({site, "the macros make this condition too long to evaluate"});
    throw LostTrack();
  }

  void fault(WavePlace place, std::string_view description, bool abandoned) override {
    spend(kWorkPerFault);
    const LineForm form = formAt(place);
    if (form == LineForm::Condition && !abandoned) {
      if (!guardsRegistration(place)) return;
      unit.gaps.push_back(
          {spanAt({place.file, place.line, 1}), "this condition cannot be evaluated, and is taken as false"});
      return;
    }
    // A faulty #include or #define matters only if it is of a macro that registers.
    if (form == LineForm::OtherDirective && !abandoned && description.find("#if") == std::string_view::npos) return;
    const std::string_view reason = description.substr(description.find(": ") + 2);
    unit.gaps.push_back(
        {copies_.empty() ? spanAt(place) : site, fmt::format("this cannot be preprocessed: {}", reason)});
    if (form == LineForm::Condition || (inCondition_ && !copies_.empty())) throw LostTrack();
    copies_.clear();
  }

 private:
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

  bool guardsRegistration(WavePlace condition) {
    const PreparedFile& file = *fileAt(condition);
    const PreparedFile::Line& line = *file.lineAt(condition.line);
    Cursor cursor(std::string_view(file.text).substr(0, line.blockEnd), line.offset);
    for (; !cursor.atEnd(); cursor.advance()) {
      spend(1);
      const std::string_view word = cursor.takeWhile(isWordCharacter);
      if (isRegistrationMacro(word) || unit.registeringMacros.contains(word)) return true;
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
  // For each macro being expanded, how often it will copy an argument; 0 once it has.
  std::vector<size_t> copies_;
  bool inCondition_ = false;
  std::pair<uint32_t, size_t> siteLine_;
  size_t conditionWeight_ = 0;
  size_t expansion_ = 0;
  size_t allowance_ = kFreeWork;
};

}  // namespace

Unit preprocess(std::span<const FileId> files, CppFiles& cache, const Sources& sources, Diagnostics& diagnostics) {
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
  }
  matchBrackets(host.unit.tokens);
  return std::move(host.unit);
}

}  // namespace opc::interop
