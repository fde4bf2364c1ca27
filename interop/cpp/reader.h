// The C++ files of a run, as translation units. Both frameworks' registrations are read through it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "interop/cpp/preprocess.h"

namespace opc::interop {

enum class Purpose : uint8_t {
  Check,    // also warns of what is missing, and holds kernels against ops
  Convert,  // needs each op whole, so what cannot be resolved in one is an error
  Compare,  // likewise, but for documentation and full types
};

struct CppOptions {
  Purpose purpose;
  std::span<const std::string> includeFolders;
  std::span<const std::string> macros;  // NAME or NAME=VALUE
};

bool isHeader(const std::filesystem::path& path);

class CppReader {
 public:
  CppReader(std::span<const std::filesystem::path> paths, const CppOptions& options, Sources& sources,
            Diagnostics& diagnostics);

  Purpose purpose() const { return purpose_; }
  const Sources& sources() const { return sources_; }
  const std::vector<FileId>& files() const { return inputs_; }  // the headers last

  // Hands over each unit that may register with the framework, and reports its faults and gaps. False if it had any.
  bool forEachUnit(Framework framework, const std::function<void(FileId, const TranslationUnit&)>& take);
  // A file that may register nothing, so that its faults are nobody's concern. Nothing if it has any.
  std::optional<TranslationUnit> readQuietly(FileId file);

  // Each finding is reported once, however many units or expansions of a macro repeat it.
  void publish(const Diagnostics& found, Span site);
  // Where whole registrations may be missing.
  void reportGap(const Unresolved& gap);
  // A part of one.
  void reportUnresolved(const Unresolved& part, Diagnostics& found) const;

 private:
  TranslationUnit read(FileId file, Diagnostics& diagnostics);
  std::optional<Span> findTemplateTag(FileId file);

  Purpose purpose_;
  Sources& sources_;
  Diagnostics& diagnostics_;
  CppFiles cache_;
  FileId prelude_;
  FileId commandLine_;
  std::vector<FileId> inputs_;
  std::set<std::tuple<Span, std::string_view, std::string>> published_;
};

}  // namespace opc::interop
