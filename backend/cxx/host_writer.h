// The scalar code that the host runs before a kernel, whatever its device.
#pragma once

#include "backend/cxx/value_writer.h"

namespace opc::backend {

class HostWriter final : ValueWriter {
 public:
  // Computes the sizes, and returns from the function at the first precondition that fails.
  HostWriter(const Signature& signature, const Sizes& sizes, Listing& code);

  std::string operator[](ir::NodeId size) const { return ValueWriter::operator[](sizes_.values.at(size)).asPlain(); }
  // Defines an array of the buffer's dimensions, and returns its name.
  std::string defineShape(const ir::Buffer& buffer);

 private:
  // The host has no views, and reads only inputs of rank 0.
  std::string reader(const ir::Node& load) const override;
  std::string element(ir::BufferId buffer, std::span<const ValueId> indices) const override;

  const Sizes& sizes_;
};

// The kernel's rt::PrepareFunction.
void writePrepare(const Signature& signature, const Sizes& sizes, std::string_view function, Listing& code);

}  // namespace opc::backend
