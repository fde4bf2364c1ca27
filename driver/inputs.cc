#include "driver/inputs.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <string_view>

#include "diagnostics/load.h"
#include "support/files.h"

namespace opc::driver {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSearchedExtensions[] = {".py", ".mm", ".hip", ".sycl"};
constexpr std::string_view kCppExtensions[] = {".cc", ".cpp", ".cxx", ".c++", ".cu",
                                               ".h",  ".hh",  ".hpp", ".hxx", ".cuh"};

void check(const fs::path& path, std::error_code error) {
  if (error) throw EnvironmentError(fmt::format("cannot read {}: {}", path.string(), error.message()));
}

// A pattern may match the whole path or any end of it. Its `*` takes in slashes too.
bool isExcluded(const fs::path& path, std::span<const std::string> patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& written) {
    fs::path pattern = fs::path(written).lexically_normal();
    if (!pattern.has_filename()) pattern = pattern.parent_path();
    const std::string text = path.lexically_normal();
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0 || fnmatch(("*" / pattern).c_str(), text.c_str(), 0) == 0;
  });
}

void search(const fs::path& folder, std::span<const std::string> excluded, std::vector<Input>& found) {
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  check(folder, error);
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    const fs::path path = folder == "." ? entry.path().filename() : entry.path();
    if (path.filename().native().starts_with('.') || isExcluded(path, excluded)) continue;
    if (entry.is_directory(error)) {
      if (!entry.is_symlink(error)) search(path, excluded, found);
    } else if (const auto kind = std::ranges::count(kSearchedExtensions, extensionOf(path)) > 0 ? InputKind::Searched
                                                                                                : kindOfInput(path);
               kind && entry.is_regular_file(error)) {
      found.push_back({path, *kind, false});
    }
  }
}

std::vector<Input> expand(const fs::path& path, std::span<const std::string> excluded, InputFilter wanted) {
  if (path == "-") return {{path, InputKind::Op, true}};
  const std::string_view kinds = wanted == InputFilter::OpFiles ? ".op" : ".op, .pbtxt, .schemas or C++";
  const auto isWanted = [&](InputKind kind) { return wanted == InputFilter::AllKinds || kind == InputKind::Op; };
  std::error_code error;
  const bool isFolder = fs::is_directory(path, error);
  check(path, error);
  if (!isFolder) {
    if (const auto kind = kindOfInput(path); kind && isWanted(*kind)) return {{path, *kind, true}};
    throw EnvironmentError(fmt::format("{} does not have the extension of a {} file", path.string(), kinds));
  }
  std::vector<Input> found;
  search(path, excluded, found);
  std::erase_if(found, [&](const Input& input) { return !isWanted(input.kind); });
  if (std::ranges::count(found, InputKind::Searched, &Input::kind) == std::ssize(found))
    throw EnvironmentError(fmt::format("there is no {} file in {}", kinds, path.string()));
  return found;
}

}  // namespace

std::string extensionOf(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

std::optional<InputKind> kindOfInput(const fs::path& path) {
  const std::string extension = extensionOf(path);
  if (extension == ".op") return InputKind::Op;
  if (extension == ".pbtxt") return InputKind::OpList;
  if (extension == ".schemas") return InputKind::Schemas;
  if (std::count(std::begin(kCppExtensions), std::end(kCppExtensions), extension) > 0) return InputKind::Cpp;
  return std::nullopt;
}

std::vector<Input> findInputs(std::span<const fs::path> paths, std::span<const std::string> excluded,
                              InputFilter wanted) {
  std::vector<Input> inputs;
  std::map<fs::path, size_t> indexOfFile;
  for (const fs::path& path : paths) {
    for (const Input& input : expand(path, excluded, wanted)) {
      const auto [found, isNew] = indexOfFile.emplace(disk().identityOf(input.path), inputs.size());
      if (isNew) inputs.push_back(input);
      inputs[found->second].named |= input.named;
    }
  }
  return inputs;
}

}  // namespace opc::driver
