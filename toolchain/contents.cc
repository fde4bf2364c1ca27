#include "toolchain/contents.h"

#include <algorithm>
#include <filesystem>

#include "backend/parts.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

// Gives each line with its end. Only in what opc prints is a line that starts with // sure to mean nothing: the runtime
// has macros of several lines, and __LINE__.
template <class Visit>
void forEachLineOfCode(const SourceText& file, Visit visit) {
  const bool isPrinted = file.path.find('/') == std::string::npos;
  for (std::string_view rest = file.text; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    const size_t start = std::min(line.find_first_not_of(' '), line.size());
    if (!isPrinted || !(line == "\n" || line.substr(start).starts_with("//"))) visit(line);
  }
}

}  // namespace

CacheKey codeOf(const SourceText& file) {
  std::string code;
  forEachLineOfCode(file, [&](std::string_view line) { code += line; });
  return CacheKey().add(file.path).add(code);
}

CacheKey codeOf(std::span<const SourceText> files) {
  CacheKey key;
  for (const SourceText& file : files) key.add(codeOf(file).text());
  return key;
}

Contents::Contents(std::span<const SourceText> files) {
  for (const SourceText& file : files) files_[file.path] = &file;
}

const SourceText* Contents::includedBy(const SourceText& file, std::string_view line) const {
  constexpr std::string_view kInclude = "#include \"";
  if (!line.starts_with(kInclude)) return nullptr;
  line.remove_prefix(kInclude.size());
  const fs::path name = line.substr(0, line.find('"'));
  for (const fs::path& path : {fs::path(file.path).parent_path() / name, name}) {
    if (const auto found = files_.find(path.lexically_normal()); found != files_.end()) return found->second;
  }
  return nullptr;
}

const Contents::Outline& Contents::outlineOf(const SourceText& file) {
  const auto [entry, fresh] = outlines_.try_emplace(&file);
  Outline& outline = entry->second;
  if (!fresh) return outline;
  outline.whole.add(file.text);
  Section section;
  std::string code;
  const auto startSection = [&](std::string_view part) {
    section.code.add(section.part).add(code);
    section.bytes = code.size();
    if (!code.empty()) outline.sections.push_back(std::move(section));
    section = {part};
    code.clear();
  };
  forEachLineOfCode(file, [&](std::string_view line) {
    if (line.starts_with(kSectionStart)) {
      startSection(line.substr(kSectionStart.size(), line.size() - kSectionStart.size() - 1));
    } else if (line.starts_with(kSectionEnd)) {
      startSection("");
    } else {
      code += line;
      if (const SourceText* included = includedBy(file, line)) section.includes.push_back(included);
    }
  });
  startSection("");
  return outline;
}

Seen Contents::seenFrom(const std::string& source, std::span<const std::string> parts) {
  Seen seen;
  const auto root = files_.find(source);
  if (root == files_.end()) return seen;
  const std::set<std::string_view> chosen(parts.begin(), parts.end());
  for (std::vector<const SourceText*> pending = {root->second}; !pending.empty();) {
    const SourceText& file = *pending.back();
    pending.pop_back();
    if (!seen.files.insert(&file).second) continue;
    const Outline& outline = outlineOf(file);
    seen.code.add(file.path);
    seen.whole.add(file.path).add(outline.whole.text());
    for (const Section& section : outline.sections) {
      if (!section.part.empty() && !chosen.empty() && !chosen.contains(section.part)) continue;
      seen.code.add(section.code.text());
      if (!section.part.empty()) seen.bytesOfParts += section.bytes;
      pending.insert(pending.end(), section.includes.begin(), section.includes.end());
    }
  }
  return seen;
}

}  // namespace opc::toolchain
