#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "types/device.h"
#include "types/target.h"

namespace opc::driver {

enum class Format : uint8_t { Text, Json, Sarif };

struct CommonOptions {
  std::vector<const Target*> targets = {&hostTarget()};  // several only for `check`
  Format format = Format::Text;
  bool warningsAreErrors = false;
  bool notesAreErrors = false;        // `compat --forward`
  std::vector<std::string> silenced;  // codes of warnings
  // For C++ sources.
  std::vector<std::string> includeFolders;
  std::vector<std::string> macros;    // NAME or NAME=VALUE
  std::vector<std::string> excluded;  // patterns of what the search of a folder passes over
  bool colour = false;                // of the diagnostics on standard error
};

struct CheckOptions {
  std::vector<std::filesystem::path> paths;
};

struct EvalOptions {
  std::filesystem::path file;
  std::optional<std::string> expression;
  bool table = false;
};

struct ExplainOptions {
  std::string code;       // empty lists them all
  bool markdown = false;  // the manual's page
};

struct FmtOptions {
  std::vector<std::filesystem::path> paths;  // `-` is standard input
  bool check = false;                        // report, and write nothing
};

enum class Binding : uint8_t { C, NumPy, Torch, Jax, TensorFlow };

enum class Isa : uint8_t { All, Native };

struct DeviceOptions {
  std::vector<Device> devices = {Device::Cpu};  // each once, in the order of the enumeration
  std::vector<int> cudaArchitectures;           // 90 is sm_90; none for the default
};

// For `gen` and `build`.
struct GenerateOptions : DeviceOptions {
  std::filesystem::path file;
  std::filesystem::path folder;
  Binding binding = Binding::C;
  Isa isa = Isa::All;
  std::string python = "python3";
  std::vector<std::filesystem::path> kernels;  // written by hand
  std::filesystem::path depfile;
};

struct LoadOptions {
  std::filesystem::path file;  // empty if standard input has a request
};

struct RunOptions : DeviceOptions {
  std::filesystem::path file;
  std::string op;
  std::vector<std::string> values;  // name=VALUE
  std::filesystem::path folder;
  std::vector<std::filesystem::path> kernels;
};

struct TestOptions : DeviceOptions {
  std::filesystem::path file;
  std::vector<std::string> ops;  // empty tests them all
  uint64_t seed = 1;
  bool quick = false;
  bool gradientOnly = false;
};

// For `import` and `export`.
struct ConvertOptions {
  std::filesystem::path file;
  std::filesystem::path output;    // empty for standard output
  std::optional<Binding> binding;  // Torch or TensorFlow
};

struct CompatOptions {
  std::filesystem::path older;
  std::filesystem::path newer;
};

}  // namespace opc::driver
