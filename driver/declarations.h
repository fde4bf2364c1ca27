// Reads ops in every format, for the commands that check, convert and compare them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "driver/inputs.h"
#include "driver/session.h"
#include "interop/compat/compat.h"
#include "interop/cpp/reader.h"
#include "interop/torch/schema.h"

namespace opc::driver {

struct Declarations {
  std::vector<interop::DeclaredOp> ops;  // of the op language and of TensorFlow
  std::vector<interop::torch::Schema> schemas;
  std::vector<Session::Checked> packages;  // of the `.op` files

  std::vector<Signature> signatures() const;
};

// Checks files in any format together. What they declare can be used only if the session has no error afterwards.
// Given a framework, it passes over the registrations of the other.
Declarations readDeclarations(Session& session, std::span<const Input> inputs, interop::Purpose purpose,
                              std::optional<interop::Framework> only = std::nullopt);

}  // namespace opc::driver
