// What a device must supply. It plans each kernel with passes from schedule/, and prints the plan.
#pragma once

#include <fmt/format.h>

#include <memory>

#include "backend/backend.h"

namespace opc::backend {

struct ModuleNames {
  std::string stem;    // the start of its files' names
  std::string space;   // its C++ namespace
  std::string source;  // the `.op` file
  std::string banner;  // the comment that starts each file
};

struct KernelNames {
  std::string op;
  size_t number;
  std::string comment;  // which instantiation it is
  std::string phase;    // the end of the names, if it is one

  std::string function(std::string_view role) const { return fmt::format("{}_{}{}{}", op, role, number, phase); }
};

// The host's code of all devices shares one source, <stem>_launch.cc.
struct BackendSources {
  std::string head;       // for the top of that source
  std::string functions;  // for its namespace
  std::vector<SourceText> files;
};

class Backend {
 public:
  virtual ~Backend() = default;
  // Takes a kernel that has a body. Returns the name of the host's rt::KernelFunction for it.
  virtual std::string add(const Signature& signature, const ir::Kernel& kernel, const KernelNames& names) = 0;
  virtual BackendSources finish() = 0;
};

std::unique_ptr<Backend> cpuBackend(const ModuleNames& names, const KernelOptions& options);
std::unique_ptr<Backend> cudaBackend(const ModuleNames& names, const KernelOptions& options);

}  // namespace opc::backend
