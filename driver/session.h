#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "driver/options.h"

namespace opc::check {
class Checker;
class WithDerivatives;
struct Package;
}  // namespace opc::check

namespace opc::driver {

class DefinitionFinder;

// One run of a command: its sources, its diagnostics and its results.
class Session {
 public:
  explicit Session(CommonOptions common);

  const CommonOptions options;
  Sources sources;
  Diagnostics diagnostics;
  std::vector<std::filesystem::path> otherInputs;  // files that are read but are no sources; see OverwriteGuard

  const Target& target() const { return *options.targets.front(); }
  check::Checker& checker();
  // It knows of the files that are checked after the first call.
  DefinitionFinder& definitions();

  struct Checked {
    FileId file;
    const check::Package* package;  // null if the file could not be loaded
  };
  // Loads and checks a `.op` file.
  Checked checkFile(const std::filesystem::path& path);

  // With the ops for forward mode and the second order. It lasts as long as the session.
  const check::Package& withDerivatives(const check::Package& package);

  // Whether there is an error so far, or a warning that counts as one.
  bool failed() const;

  // A result for standard output. With --format text it is printed at once; otherwise it is dropped.
  void print(std::string_view text) const;
  // A field of the object that --format json prints; `json` is its serialised value.
  void setField(std::string key, std::string json);
  // Writes a text to the file or, if the path is empty, prints it and sets the field `text`.
  void deliver(std::string_view text, const std::filesystem::path& file);

  // Prints the diagnostics and the fields, and returns the exit status.
  int finish();
  // The same for a command that could not go on: the exit status is 2.
  int abandon(std::string_view reason);

 private:
  int conclude(std::string_view failure);

  std::shared_ptr<DefinitionFinder> definitions_;  // the checker writes to it
  std::shared_ptr<check::Checker> checker_;
  std::shared_ptr<const check::WithDerivatives> derivatives_;
  std::vector<std::pair<std::string, std::string>> fields_;
};

// Prints `opc: reason` on standard error, and returns the exit status for wrong usage or a missing file or tool.
int complain(std::string_view reason);

}  // namespace opc::driver
