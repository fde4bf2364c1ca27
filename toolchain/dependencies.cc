#include "toolchain/dependencies.h"

#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "support/files.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

bool isThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// Splits the prerequisites of a rule for Make.
std::vector<fs::path> pathsIn(std::string_view rule) {
  std::vector<fs::path> files;
  std::string word;
  for (size_t i = 0; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      word += rule[++i];
    } else if (pair != "\\\n" && rule[i] != ' ' && rule[i] != '\n') {
      word += rule[i];
    } else if (!word.empty()) {
      files.emplace_back(std::exchange(word, {}));
    }
  }
  return files;
}

// A thin archive only names its members, in lines that end in a slash, and not every linker lists them.
void addMembers(const fs::path& archive, std::vector<fs::path>& files) {
  constexpr std::string_view kThin = "!<thin>\n";
  if (!isThere(archive) || readFile(archive, kThin.size()) != kThin) return;
  std::istringstream lines(readFile(archive));
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with('/')) continue;
    line.pop_back();
    if (fs::path member = archive.parent_path() / line; isThere(member)) files.push_back(std::move(member));
  }
}

}  // namespace

std::vector<fs::path> filesRead(const fs::path& object) {
  const std::string rule = readFile(object.string() + ".d");
  return pathsIn(std::string_view(rule).substr(rule.find(':') + 1));
}

// After the target's line, each file has its own. GNU's linkers write a name as it is, and others escape it.
std::vector<fs::path> filesLinked(const fs::path& list) {
  std::istringstream lines(readFile(list));
  std::vector<fs::path> files;
  std::string line;
  std::getline(lines, line);
  while (std::getline(lines, line) && !line.empty()) {
    if (line.ends_with(" \\")) line.resize(line.size() - 2);
    line.erase(0, line.find_first_not_of(' '));
    const std::vector<fs::path> unescaped = pathsIn(line + "\n");
    const fs::path file = isThere(line) || unescaped.size() != 1 ? fs::path(line) : unescaped.front();
    files.push_back(file);
    addMembers(file, files);
  }
  return files;
}

// The name by which /usr/include/a/b.h was sought is not known: b.h, a/b.h or a longer one. So each of them counts.
std::vector<fs::path> possibleRivals(std::span<const fs::path> files, std::span<const fs::path> folders) {
  std::set<fs::path> names;
  for (const fs::path& file : files) {
    const fs::path whole = file.lexically_normal().relative_path();
    fs::path name;
    for (auto part = whole.end(); part != whole.begin() && *--part != "..";) {
      name = name.empty() ? *part : *part / name;
      names.insert(name);
    }
    if (file.extension() == ".a" || file.extension() == ".so") {
      for (const char* suffix : {".a", ".so"}) names.insert(file.filename().replace_extension(suffix));
    }
  }
  std::set<fs::path> rivals;
  for (const fs::path& folder : std::set(folders.begin(), folders.end())) {
    for (const fs::path& name : names) {
      // The first part that is missing stands for all below it.
      fs::path path = folder;
      for (auto part = name.begin(); part != name.end() && isThere(path); ++part) path /= *part;
      if (!isThere(path)) rivals.insert(path);
    }
  }
  return {rivals.begin(), rivals.end()};
}

}  // namespace opc::toolchain
