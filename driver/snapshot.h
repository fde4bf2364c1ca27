// The files that a check has read. With these it can be repeated, whatever has become of them.
#pragma once

#include <map>
#include <string>

#include "diagnostics/load.h"

namespace opc::driver {

// The disk's files, of which it takes note.
class Recorder : public Files {
 public:
  std::filesystem::path identityOf(const std::filesystem::path& path) const override;
  // Of a check that has had no errors. The first source is the file that was checked.
  std::string snapshot(const Sources& sources) const;

 private:
  mutable std::map<std::string, std::string> identities_;  // by path
};

class Snapshot : public Files {
 public:
  explicit Snapshot(std::string_view text);

  // The path of the file that was checked.
  const std::string& root() const { return root_; }

  std::filesystem::path identityOf(const std::filesystem::path& path) const override;
  bool isFile(const std::filesystem::path& path) const override;
  FileId load(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics) const override;

 private:
  std::string root_;
  std::map<std::string, std::string> identities_;
  std::map<std::string, std::string> texts_;  // by identity
};

}  // namespace opc::driver
