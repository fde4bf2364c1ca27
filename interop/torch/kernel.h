// What a registration gives as its kernel.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "interop/torch/cpp_types.h"
#include "interop/torch/writes.h"

namespace opc::interop::torch {

struct KernelFunction {
  std::string name;  // the full one; empty for a lambda
  Span span;
  std::vector<CppType> parameters;
  CppType result;
  bool isDefined = false;
  bool isInternal = false;
  std::vector<std::optional<Write>> writes;  // for each parameter, if it is defined

  std::string description() const { return name.empty() ? "its kernel" : "its kernel " + name; }
  bool hasParametersOf(const KernelFunction& other) const;
  // PyTorch keeps such kernels apart from those that take int64_t.
  bool takesSymInt() const;
};

// A dispatch key's name, such as CPU. It is empty where none is given.
struct Key {
  std::optional<std::string> name = "";  // nothing if it cannot be told
  Span span;

  bool is(std::string_view wanted) const { return name == wanted; }
};

// The key of an _IMPL block, and one that is an expression.
Key readBlockKey(CppTokens tokens);
Key readKey(CppTokens expression);

struct Kernel {
  Span span;
  Key key;
  bool isBoxed = false;                      // by TORCH_BOX
  std::shared_ptr<KernelFunction> function;  // null if it is unknown, overloaded, a template or boxed by hand
};

// Whether it is one of PyTorch's own, which neither registers nor returns.
bool isTorchMacro(std::string_view name);

// Reads the kernels of one unit, each function once.
class KernelReader {
 public:
  explicit KernelReader(const CppDefinitions& definitions) : definitions_(definitions) {}

  // At the place that the definitions have last visited.
  Kernel read(CppTokens expression, Span ifEmpty);
  // A `using` in the current block: a name, or a namespace with `::` after it.
  void use(std::string name);
  void forgetUses() { uses_.clear(); }
  // Once the whole unit has been visited.
  void addLaterBodies();
  // By its full name.
  std::shared_ptr<KernelFunction> find(const std::string& name);

 private:
  std::shared_ptr<KernelFunction> describe(const CppFunction& function);
  CppType deduceResult(const CppFunction& lambda, const KernelFunction& kernel);
  std::optional<std::string> resolve(const std::string& name) const;

  const CppDefinitions& definitions_;
  std::map<std::string, std::shared_ptr<KernelFunction>> known_;
  std::vector<std::string> uses_;
};

}  // namespace opc::interop::torch
