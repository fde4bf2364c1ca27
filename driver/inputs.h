// The files that paths on the command line stand for.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace opc::driver {

// Python and the sources for other devices are found only in folders, and only searched for the names of ops.
enum class InputKind : uint8_t { Op, OpList, Schemas, Cpp, Searched };

struct Input {
  std::filesystem::path path;
  InputKind kind;
  bool named;  // on the command line, rather than found in a folder
};

// In lower case, with its dot.
std::string extensionOf(const std::filesystem::path& path);

// By the extension.
std::optional<InputKind> kindOfInput(const std::filesystem::path& path);

enum class InputFilter : uint8_t { AllKinds, OpFiles };

// Each file once, in the order given. A folder is searched in sorted order, passing over what is hidden, links to
// folders, and what an `excluded` pattern matches. Throws EnvironmentError for a missing path, a file of no wanted
// kind, or a folder with nothing to read.
std::vector<Input> findInputs(std::span<const std::filesystem::path> paths, std::span<const std::string> excluded,
                              InputFilter wanted = InputFilter::AllKinds);

}  // namespace opc::driver
