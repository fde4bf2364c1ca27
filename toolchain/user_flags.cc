#include "toolchain/user_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <utility>

#include "diagnostics/load.h"
#include "support/files.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

// Of -Ia, `-I a` and -Wl,-I,a alike, the value is a.
Command valuesOf(const Command& parts, std::initializer_list<std::string_view> options) {
  Command values;
  for (size_t i = 0; i < parts.size(); ++i) {
    for (const std::string_view option : options) {
      if (parts[i] == option && i + 1 < parts.size()) {
        values.push_back(parts[parts[i + 1] == "-Xlinker" && i + 2 < parts.size() ? i + 2 : i + 1]);
      } else if (parts[i].starts_with(option) && parts[i] != option) {
        values.push_back(parts[i].substr(option.size()));
      }
    }
  }
  return values;
}

}  // namespace

Command wordsOf(std::string_view text) {
  Command words;
  bool inWord = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      inWord = false;
      continue;
    }
    if (!std::exchange(inWord, true)) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = c == quote ? '\0' : c;
    } else {
      words.back() += c == '\\' && quote != '\'' && i + 1 < text.size() ? text[++i] : c;
    }
  }
  return words;
}

void UserFlags::add(const Command& words) {
  for (const std::string& word : words) {
    addPart(word);
    if (word.find_first_of(",=") == std::string::npos) continue;
    for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
      end = word.find_first_of(",=", start);
      addPart(word.substr(start, end - start));
    }
  }
}

void UserFlags::addPart(const std::string& part) {
  if (!part.starts_with('@') || !disk().isFile(part.substr(1))) return parts_.push_back(part);
  const fs::path file = part.substr(1);
  if (std::ranges::find(responseFiles_, file) != responseFiles_.end()) return;  // it may name itself
  responseFiles_.push_back(file);
  const std::string text = readFile(file);
  responseText_ += text + '\0';
  add(wordsOf(text));
}

bool UserFlags::has(std::string_view start) const {
  return std::ranges::any_of(parts_, [&](const std::string& part) { return part.starts_with(start); });
}

bool UserFlags::optimise() const {
  const auto last =
      std::find_if(parts_.rbegin(), parts_.rend(), [](const auto& part) { return part.starts_with("-O"); });
  return last == parts_.rend() || *last != "-O0";
}

bool UserFlags::mentions(std::string_view part) const {
  const std::string wanted = fmt::format(":{}:", part);
  const auto isIn = [&](const std::string& list) { return (":" + list + ":").find(wanted) != std::string::npos; };
  return std::ranges::any_of(parts_, isIn) || std::ranges::any_of(valuesOf(parts_, {"-R"}), isIn);
}

std::vector<fs::path> UserFlags::folders() const {
  const Command named = valuesOf(
      parts_, {"-I", "-L", "-B", "-iquote", "-isystem", "-idirafter", "--library-path", "--include-directory"});
  std::vector<fs::path> folders(named.begin(), named.end());
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
    std::istringstream list(environmentVariable(variable));
    for (std::string folder; std::getline(list, folder, ':');) folders.emplace_back(folder.empty() ? "." : folder);
  }
  return folders;
}

std::vector<fs::path> UserFlags::files() const {
  std::vector<fs::path> files = responseFiles_;
  files.insert(files.end(), parts_.begin(), parts_.end());
  const Command libraries = valuesOf(parts_, {"-l"});
  for (const fs::path& folder : folders()) {
    for (const std::string& name : libraries) {
      if (name.starts_with(':')) files.push_back(folder / name.substr(1));
      for (const char* suffix : {".so", ".a"}) files.push_back(folder / ("lib" + name + suffix));
    }
  }
  std::erase_if(files, [](const fs::path& file) { return !disk().isFile(file); });
  return files;
}

}  // namespace opc::toolchain
