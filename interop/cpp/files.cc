#include "interop/cpp/files.h"

#include <algorithm>

#include "diagnostics/load.h"
#include "interop/cursor.h"

namespace opc::interop {
namespace {

namespace fs = std::filesystem;

// Headers that come with a framework. Those of TensorFlow's kernels are not here: they define macros that register.
bool comesWithFramework(std::string_view path) {
  constexpr std::string_view kFolders[] = {"tensorflow/core/framework/",
                                           "tensorflow/core/platform/",
                                           "tensorflow/core/lib/",
                                           "tensorflow/core/public/",
                                           "third_party/eigen3/",
                                           "unsupported/Eigen/",
                                           "Eigen/",
                                           "absl/",
                                           "google/protobuf/",
                                           "tsl/",
                                           "xla/",
                                           "torch/",
                                           "ATen/",
                                           "c10/",
                                           "pybind11/"};
  return std::ranges::any_of(kFolders, [&](std::string_view folder) { return path.starts_with(folder); });
}

std::string_view withoutDelimiters(std::string_view name) { return name.substr(1, name.size() - 2); }

}  // namespace

FileId CppFiles::load(const fs::path& path) {
  const fs::path key = disk().identityOf(path);
  if (const auto known = byRealPath_.find(key); known != byRealPath_.end()) return known->second;
  return byRealPath_.emplace(key, loadFile(path, sources_, diagnostics_)).first->second;
}

FileId CppFiles::findHeader(std::string_view name, FileId includer) {
  if (name.size() <= 2 || comesWithFramework(withoutDelimiters(name))) return {};
  std::vector<fs::path> folders(includeFolders_.begin(), includeFolders_.end());
  if (name.front() == '"') folders.insert(folders.begin(), fs::path(sources_[includer].path).parent_path());
  for (const fs::path& folder : folders) {
    const fs::path path = folder / withoutDelimiters(name);
    if (std::error_code missing; fs::is_regular_file(path, missing)) return load(path);
  }
  return {};
}

bool CppFiles::hasHeader(std::string_view name, FileId includer) {
  return comesWithFramework(withoutDelimiters(name)) || static_cast<bool>(findHeader(name, includer));
}

// Reads every `#include` line, whatever condition or comment it stands in.
std::vector<FileId> CppFiles::headersOf(FileId file) {
  std::vector<FileId> headers;
  const auto skipSpaces = [](TextCursor& cursor) { cursor.takeWhile([](char c) { return c == ' ' || c == '\t'; }); };
  for (TextCursor cursor(sources_[file].text); !cursor.atEnd();) {
    cursor.advance(cursor.rest().find('#'));
    cursor.advance();
    skipSpaces(cursor);
    if (!cursor.takeWhile(isWordCharacter).starts_with("include")) continue;
    skipSpaces(cursor);
    const size_t begin = cursor.offset();
    if (!cursor.take("\"") && !cursor.take("<")) continue;
    cursor.takeWhile([](char c) { return c != '"' && c != '>' && c != '\n'; });
    cursor.advance();
    if (const FileId header = findHeader(cursor.since(begin), file)) headers.push_back(header);
  }
  return headers;
}

bool CppFiles::mayRegister(FileId file, Framework framework) {
  std::unordered_set<FileId>& without = withoutRegistrations_[framework];
  std::unordered_set<FileId> reached = {file};
  for (std::vector<FileId> pending = {file}; !pending.empty();) {
    const FileId next = pending.back();
    pending.pop_back();
    if (without.contains(next)) continue;
    if (mentionsRegistration(sources_[next].text, framework)) return true;
    for (const FileId header : headersOf(next)) {
      if (reached.insert(header).second) pending.push_back(header);
    }
  }
  without.merge(reached);
  return false;
}

const PreparedFile& CppFiles::prepared(FileId file) {
  if (const auto known = prepared_.find(file); known != prepared_.end()) return known->second;
  const auto hasInclude = [&](std::string_view name) { return hasHeader(name, file); };
  return prepared_.emplace(file, prepare(file, sources_[file].text, hasInclude)).first->second;
}

}  // namespace opc::interop
