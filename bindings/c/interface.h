// What the generators of the C interface and of the stubs share. Bindings take their names from here too.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "signature/members.h"

namespace opc::bindings {

struct Interface {
  Interface(const ir::Module& module, const Target& target, std::vector<Device> devices);

  const ir::Module& module;
  const Target& target;
  std::vector<Device> devices;
  std::string package;               // fit to start a C symbol or a file's name
  std::vector<std::string> symbols;  // of the ops: in snake case, and distinct

  bool serves(Device device) const;
  // The C function or type of an op: <package>_<symbol>_<role>.
  std::string cName(size_t op, std::string_view role) const;
  // The function that hands a validated call to the hand-written kernel.
  std::string dispatchName(size_t op, Device device) const;
  // The first line of a generated file.
  std::string banner() const;
};

// Distinct C and C++ names for the parts of a signature.
struct PartNames {
  PartNames(const Signature& signature, std::span<const std::string_view> taken);

  std::vector<std::string> attributes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// The position of the item with this name, or -1.
template <class Items, class Projection = std::identity>
int positionIn(const Items& items, std::string_view name, Projection nameOf = {}) {
  const auto found = std::ranges::find(items, name, nameOf);
  return found == items.end() ? -1 : static_cast<int>(found - items.begin());
}

int attributePosition(const Signature& signature, std::string_view name);
bool isList(const Signature& signature, const Argument& argument);
bool kernelChoosesShape(const Argument& output);

// For each input, whether a call on a GPU fetches its value. A generated kernel checks its requirements itself.
std::vector<bool> inputsReadByHost(const ir::Op& op);

// The signature in the op language, without the body.
std::string declaration(const Signature& signature);
std::string docAndDeclaration(const Signature& signature);

// The opc_type of a kind that a tensor can hold, and the macro for it.
inline int typeNumber(Kind kind) { return info(kind).number; }
std::string typeMacro(Kind kind);
// The integer kind of the target's width for a word-sized kind, otherwise the kind itself.
Kind sizedKind(Kind kind, const Target& target);
// The element type in a hand-written kernel.
std::string stubElement(Kind kind);

// How runtime/abi.h holds the elements of an attribute.
struct AttrStorage {
  std::string_view classMacro;
  std::string_view cType;
};
AttrStorage storageOf(AttrType type);

SourceText generateHeader(const Interface& interface);
// The definitions of the functions that the header declares for an op. `row` is an expression for its opc_op.
std::string defineFunctions(const Interface& interface, size_t op, std::string_view row);
SourceText generateTables(const Interface& interface, const backend::KernelSources& kernels);
// Tables that name no kernel: a call gets its own from rt::loadKernels.
SourceText generateDeferredTables(const Interface& interface);

struct StubSources {
  SourceText types;
  SourceText header;
  std::vector<SourceText> skeletons;  // one for each device
  SourceText dispatch;
};
StubSources generateStubs(const Interface& interface);

}  // namespace opc::bindings
