#include "interop/cpp/reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/tensorflow.h"
#include "interop/cpp/prelude.h"
#include "interop/wide_text.h"

namespace opc::interop {
namespace {

std::string commandLineText(std::span<const std::string> macros) {
  std::string text;
  for (std::string_view macro : macros) {
    macro = macro.substr(0, macro.find_first_of("\r\n"));
    const size_t equals = macro.find('=');
    text += fmt::format("#define {} {}\n\n", macro.substr(0, equals),
                        equals == std::string::npos ? "1" : macro.substr(equals + 1));
  }
  return text;
}

}  // namespace

bool isHeader(const std::filesystem::path& path) {
  return path.extension().string().find_first_of("hH") != std::string::npos;
}

CppReader::CppReader(std::span<const std::filesystem::path> paths, const CppOptions& options, Sources& sources,
                     Diagnostics& diagnostics)
    : purpose_(options.purpose),
      sources_(sources),
      diagnostics_(diagnostics),
      cache_(sources, options.includeFolders, diagnostics),
      prelude_(sources.add("<built-in>", preludeText())),
      commandLine_(sources.add("<command line>", commandLineText(options.macros))) {
  std::vector<std::filesystem::path> ordered(paths.begin(), paths.end());
  std::ranges::stable_sort(ordered, {}, isHeader);
  for (const std::filesystem::path& path : ordered) {
    if (const FileId file = cache_.load(path)) inputs_.push_back(file);
  }
}

TranslationUnit CppReader::read(FileId file, Diagnostics& diagnostics) {
  const FileId parts[] = {prelude_, commandLine_, file};
  return preprocess(parts, cache_, sources_, diagnostics);
}

// Jinja's `{%`, which no C++ has outside its strings and comments.
std::optional<Span> CppReader::findTemplateTag(FileId file) {
  const PreparedFile& prepared = cache_.prepared(file);
  const size_t offset = prepared.text.find("{%");
  if (offset == std::string::npos) return std::nullopt;
  const auto place = std::prev(std::ranges::upper_bound(prepared.places, offset, {}, &PreparedFile::Place::offset));
  return Span{file, place->begin, place->end};
}

bool CppReader::forEachUnit(Framework framework, const std::function<void(FileId, const TranslationUnit&)>& take) {
  bool isWhole = true;
  std::unordered_set<FileId> included;
  for (const FileId file : inputs_) {
    const auto& [path, text] = sources_[file];
    // A header is read on its own only if nothing has included it, since it may lean on its includer.
    if (isHeader(path) && included.contains(file)) continue;
    Diagnostics found;
    // A header that registers nothing matters only where it is included.
    if (isWide(text) && (!isHeader(path) || mentionsRegistration(text, framework))) {
      found.add(wideTextFault(file, text));
    } else if (!cache_.mayRegister(file, framework) && !mentionsRegistration(sources_[commandLine_].text, framework)) {
      continue;
    } else if (const std::optional<Span> tag = framework == Framework::Torch ? findTemplateTag(file) : std::nullopt) {
      if (!mentionsRegistration(text, framework)) continue;
      reportGap({*tag, "this is the template of a code generator; --exclude leaves it out", true});
      isWhole = false;
    } else {
      const TranslationUnit unit = read(file, found);
      included.insert(unit.files.begin(), unit.files.end());
      publish(unit.errors, {});
      isWhole = isWhole && unit.gaps.empty() && unit.errors.errorCount() == 0;
      if (unit.finished) {
        for (const Unresolved& gap : unit.gaps) reportGap(gap);
        take(file, unit);
      }
    }
    publish(found, {});
    isWhole = isWhole && found.errorCount() == 0;
  }
  return isWhole;
}

std::optional<TranslationUnit> CppReader::readQuietly(FileId file) {
  if (isWide(sources_[file].text) || findTemplateTag(file)) return std::nullopt;
  Diagnostics ignored;
  TranslationUnit unit = read(file, ignored);
  return unit.finished && unit.errors.errorCount() == 0 ? std::optional(std::move(unit)) : std::nullopt;
}

void CppReader::publish(const Diagnostics& found, Span site) {
  for (Diagnostic diagnostic : found.all()) {
    if (!published_.emplace(diagnostic.span, diagnostic.code.name, diagnostic.message).second) continue;
    if (site.file && site != diagnostic.span) diagnostic.related(site, "in this use of a macro");
    diagnostics_.add(std::move(diagnostic));
  }
}

void CppReader::reportGap(const Unresolved& gap) {
  const bool fails = gap.losesOps && purpose_ != Purpose::Check;
  Diagnostics found;
  found.report(gap.span, fails ? code::kIncompleteRegistration : code::kUnresolvedRegistration, gap.message)
      .note("registrations here may have been missed");
  publish(found, {});
}

void CppReader::reportUnresolved(const Unresolved& part, Diagnostics& found) const {
  const bool fails = part.losesOps && purpose_ != Purpose::Check;
  found.report(part.span, fails ? code::kIncompleteRegistration : code::kUnresolvedRegistration, part.message)
      .help("-I finds the headers that define it, and -D defines a macro");
}

}  // namespace opc::interop
