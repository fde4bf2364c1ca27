#include "driver/toolchain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "support/files.h"

namespace opc::driver {
namespace {

namespace fs = std::filesystem;

void append(Command& command, const Command& words) { command.insert(command.end(), words.begin(), words.end()); }

// Splits at blanks. Quotes and backslashes keep blanks in a word, as in a shell, but nothing is expanded.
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

// Changes when the file does. Empty unless there is one.
std::string stampOf(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return "";
  return fmt::format("\n{} {} {}", fs::canonical(file, error).string(), fs::file_size(file, error),
                     fs::last_write_time(file, error).time_since_epoch().count());
}

// A script, or a program such as ccache, stays the same when the compiler behind it changes.
bool isWrapper(const fs::path& program) {
  std::error_code error;
  const std::string name = fs::canonical(program, error).filename();
  if (name.find("++") == std::string::npos && name.find("clang") == std::string::npos) return true;
  return access(program.c_str(), R_OK) == 0 && readFile(program, 2) == "#!";
}

}  // namespace

Toolchain::Toolchain(const Target& target) : targetFlags_(wordsOf(target.compilerFlags)) {
  const bool cross = &target != &hostTarget();
  const std::string suffix = cross ? fmt::format("_{}", target.name) : "";
  compiler_ = wordsOf(environmentVariable("CXX" + suffix));
  userFlags_ = wordsOf(environmentVariable("CXXFLAGS" + suffix));
  linkFlags_ = wordsOf(environmentVariable("LDFLAGS" + suffix));
  const bool named = !compiler_.empty();
  if (!named) compiler_ = {cross ? fmt::format("{}-g++", target.triple) : "c++"};
  if (findProgram(compiler_.front())) return;
  if (named)
    throw EnvironmentError(fmt::format("cannot find the compiler {}, which $CXX{} names", compiler_.front(), suffix));
  throw EnvironmentError(fmt::format("cannot find the compiler {}: install Debian's package g++{}{}, or set $CXX{}",
                                     compiler_.front(), cross ? "-" : "", cross ? target.triple : "", suffix));
}

Command Toolchain::compile(const fs::path& folder, const std::string& source, const fs::path& object,
                           const Command& flags) const {
  Command command = compiler_;
  // With -I, the header of a package called `math` would hide the system's.
  append(command, {"-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", "-pthread", "-iquote", fs::absolute(folder)});
  for (const Command* more : {&targetFlags_, &flags, &userFlags_}) append(command, *more);
  append(command,
         {"-MMD", "-MT", "object", "-MF", object.string() + ".d", "-c", fs::absolute(folder / source), "-o", object});
  return command;
}

Command Toolchain::link(std::span<const fs::path> objects, const fs::path& output, const Command& flags) const {
  Command command = compiler_;
  append(command, targetFlags_);
  append(command, userFlags_);
  command.insert(command.end(), objects.begin(), objects.end());
  append(command, {"-pthread", "-o", output});
  append(command, flags);
  append(command, linkFlags_);
  return command;
}

std::string Toolchain::identity() const {
  std::string text = fmt::format("opc " OPC_VERSION "\n{}\n{}", compile("/", "", "", {}), link({}, "", {}));
  for (const std::string& word : compiler_) {  // in `ccache c++`, both are programs
    if (const auto program = findProgram(word)) text += stampOf(*program);
  }
  if (isWrapper(findProgram(compiler_.front()).value_or(""))) {
    Command question = compiler_;
    question.emplace_back("--version");
    text += runProcess(question).output;
  }
  for (const Command* words : {&compiler_, &userFlags_, &linkFlags_}) {
    for (const std::string& word : *words) {
      text += stampOf(word.substr(word.starts_with('@') ? 1 : 0));  // a file of flags, or a static library
      // Several machines may share a home folder.
      if (utsname machine = {}; word.ends_with("=native") && uname(&machine) == 0) text += machine.nodename;
    }
  }
  for (const char* name : {"CPATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "LIBRARY_PATH"})
    text += "\n" + environmentVariable(name);
  return text;
}

Command emulatorFor(const Target& target) {
  if (&target == &hostTarget()) return {};
  const std::string emulator = fmt::format("qemu-{}", target.qemu);
  if (findProgram(emulator)) return {emulator};
  throw EnvironmentError(fmt::format("cannot find {}: install Debian's package qemu-user", emulator));
}

Command handWrittenFlags(const codegen::Library& library, const fs::path& folder, std::span<const fs::path> files) {
  if (files.empty()) return {};
  // The fresh header comes first, so that its guard keeps out a stale one beside the files.
  Command flags = {fmt::format("-D{}", codegen::kKernelsIncluded), "-include",
                   fs::absolute(folder / library.stubHeader)};
  for (const fs::path& file : files) {
    readFile(file, 1);  // for its error
    append(flags, {"-include", fs::absolute(file)});
  }
  return flags;
}

std::vector<fs::path> filesRead(const fs::path& object) {
  const std::string rule = readFile(object.string() + ".d");
  std::vector<fs::path> files;
  std::string word;
  for (size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const std::string_view pair = std::string_view(rule).substr(i, 2);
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

}  // namespace opc::driver
