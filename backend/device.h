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
  std::string comment;    // which instantiation it is
  std::string phase;      // the end of the names, if it is one
  bool gathered = false;  // it is called for each tensor of a list, and a GPU makes one launch of those calls

  std::string function(std::string_view role) const { return fmt::format("{}_{}{}{}", op, role, number, phase); }
};

// What a device has in <stem>_launch.cc, where the host's code of all devices is.
struct HostCode {
  std::string head;       // for the top of that source
  std::string functions;  // for its namespace
};

class Backend {
 public:
  virtual ~Backend() = default;
  // Takes a kernel that has a body. Returns the name of the host's rt::KernelFunction for it.
  virtual std::string add(const Signature& signature, const ir::Kernel& kernel, const KernelNames& names) = 0;
  // Says that a call may need the copies of runtime/call/packing.h.
  virtual void allowPacking() {}
  // Ends an op, and gives what the kernels since the last one need. `part` is for the device's own files: see parts.h.
  virtual HostCode finishOp(const std::string& part) = 0;
  // Adds those files. Returns what the host's functions need before them.
  virtual std::string finish(KernelSources& sources) = 0;
};

std::unique_ptr<Backend> cpuBackend(const ModuleNames& names, const KernelOptions& options);
std::unique_ptr<Backend> cudaBackend(const ModuleNames& names, const KernelOptions& options);

}  // namespace opc::backend
