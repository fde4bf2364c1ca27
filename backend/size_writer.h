// Prints size programs as the tables of runtime/size_program.h. Equal ones are printed once.
#pragma once

#include <map>
#include <string>

#include "ir/size_program.h"

namespace opc::backend {

class SizeWriter {
 public:
  // The names that it makes up start with `prefix`.
  explicit SizeWriter(std::string prefix) : prefix_(std::move(prefix)) {}

  // Returns the name of the rt::SizeProgram, which is `name` if it is new. `lists` counts those that the inputs bind.
  std::string add(const ir::SizeProgram& program, size_t lists, const std::string& name);

  const std::string& definitions() const { return definitions_; }

 private:
  std::string row(const ir::SizeNode& node);
  std::string function(const ir::SizeNode& node);
  // Defines `head` NAME `rest` once, and returns the name.
  std::string define(std::string_view head, std::string_view stem, const std::string& rest);
  std::string array(std::string_view type, std::string_view stem, const std::vector<std::string>& items,
                    std::string_view separator);

  std::string prefix_;
  std::map<std::string, std::string> names_;
  std::string definitions_;
};

}  // namespace opc::backend
