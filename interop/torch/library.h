// One namespace of a build: its ops and kernels, checked as PyTorch would load them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "interop/cpp/reader.h"
#include "interop/torch/blocks.h"
#include "interop/torch/schema.h"

namespace opc::interop::torch {

class Library {
 public:
  Library(std::string space, CppReader& reader) : space_(std::move(space)), reader_(reader) {}

  // It refers to the block from then on.
  void add(const Block& block);
  // Some of the library lies where it has not been read.
  void markIncomplete() { definitionsKnown_ = kernelsKnown_ = false; }
  // An op of a `.schemas` file. It counts if no block defines any op.
  void addDeclared(const Schema& schema);

  // `isMentioned` tells whether an op is named where opc cannot follow.
  void check(const std::function<bool(const OpName&)>& isMentioned);

  // Those that the blocks define without an error, in their order.
  std::vector<Schema> takeSchemas();

 private:
  struct Served {
    const Entry* entry;
    Key key;
    const Kernel& kernel() const { return *entry->kernel; }
  };
  struct Op {
    const Entry* definition = nullptr;
    std::optional<Schema> schema;
    bool isFaulty = false;
    bool hasPythonModule = false;
    std::vector<Served> kernels;
  };

  void addEntry(const Block& block, const Entry& entry, Diagnostics& found);
  std::optional<Schema> readText(const Block& block, const Entry& entry, Diagnostics& found);
  void define(Op& op, const Entry& entry, Schema schema, Diagnostics& found);
  void serve(Op& op, const Block& block, const Entry& entry, Diagnostics& found);
  void checkKernels(const OpName& name, Op& op);
  void checkDuplicateKernels(const OpName& name, const Op& op);
  std::vector<Diagnostic> findLacks(const OpName& name, const Op& op) const;

  std::string space_;
  CppReader& reader_;
  std::map<std::string, Op> ops_;
  std::vector<Op*> defined_;
  std::optional<Span> owner_;  // its TORCH_LIBRARY
  bool isSpaceKnown_ = true;
  bool hasDefinitions_ = false;
  bool hasKernels_ = false;
  bool definitionsKnown_ = true;
  bool kernelsKnown_ = true;
};

}  // namespace opc::interop::torch
