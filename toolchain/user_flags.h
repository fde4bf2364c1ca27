// What the flags that a user gives the compiler refer to.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "toolchain/process.h"

namespace opc::toolchain {

// Splits at blanks. Quotes and backslashes keep blanks in a word, as in a shell, but nothing is expanded.
Command wordsOf(std::string_view text);

class UserFlags {
 public:
  // Also reads the response files (`@file`) that the words name, and those that these name.
  void add(const Command& words);

  // Whether a flag starts with this.
  bool has(std::string_view start) const;
  // Whether they leave the optimiser on.
  bool optimise() const;
  // Whether this is a whole part of a flag, as /opt/lib is of -Wl,-rpath=/opt/lib:/usr/lib.
  bool mentions(std::string_view part) const;
  // Where -I, -L and their like have the tools search. The folders need not exist.
  std::vector<std::filesystem::path> folders() const;
  // The files that the flags name, also by -l in one of the folders.
  std::vector<std::filesystem::path> files() const;
  // What the response files hold.
  const std::string& responseText() const { return responseText_; }

 private:
  void addPart(const std::string& part);

  // Each word, and then its parts between commas and equals signs.
  Command parts_;
  std::vector<std::filesystem::path> responseFiles_;
  std::string responseText_;
};

}  // namespace opc::toolchain
