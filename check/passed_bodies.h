// Spares an editor the bodies of the ops that an edit cannot have touched.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "check/record.h"
#include "check/symbols.h"

namespace opc::check {

// A fingerprint covers a declaration's text and all that it depends on. An op whose fingerprint once passed without a
// finding gets only its signature, until its instances are needed, and the package lacks its derived gradient.
class PassedBodies {
 public:
  // The imports of the module have been checked. `passed` outlives this.
  PassedBodies(Run& run, Module& module, Fingerprints& passed);

  // Call it for each symbol once its dependencies are done. If the answer is no, they all have their instances.
  bool skips(SymbolId id, std::span<const SymbolId> dependencies);
  // For an op that `skips` has seen.
  enum class Test : uint8_t { Body, UseOfInputs, Gradient };
  void notePassed(SymbolId op, Test test) { passed_.insert(keyOf(op, test)); }
  bool hasPassed(SymbolId op, Test test) const { return passed_.contains(keyOf(op, test)); }
  // Checks the body that holds the place, if it was skipped.
  void catchUpAt(Span place);

 private:
  struct Start {
    uint32_t offset;
    SymbolId id;
  };

  uint64_t keyOf(SymbolId op, Test test) const { return fingerprints_[op.index] + static_cast<uint64_t>(test); }
  std::string_view textOf(SymbolId callable) const;
  void mixNamesOfOps(uint64_t& hash, std::string_view text) const;
  uint64_t ownFingerprint(SymbolId id) const;
  void catchUp(std::vector<SymbolId> wanted);

  Run& run_;
  Module& module_;
  Fingerprints& passed_;
  uint64_t otherFiles_ = 0;
  std::array<bool, 256> startsNameOfOp_{};  // by byte
  std::vector<Start> starts_;               // of the funcs and ops, in order
  // By symbol.
  std::vector<uint32_t> offsets_;
  std::vector<uint64_t> fingerprints_;
  std::vector<bool> skipped_;
};

}  // namespace opc::check
