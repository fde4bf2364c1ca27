// Spares an editor the bodies of the ops that an edit cannot have touched.
#pragma once

#include <span>
#include <vector>

#include "check/record.h"
#include "check/symbols.h"

namespace opc::check {

// A fingerprint covers a declaration's text and all that it depends on. An op whose fingerprint once passed without a
// finding gets only its signature, until its instances are needed.
class PassedBodies {
 public:
  // The imports of the module have been checked. `passed` outlives this.
  PassedBodies(Run& run, Module& module, Fingerprints& passed);

  // Call it for each symbol once its dependencies are done. If the answer is no, they all have their instances.
  bool skips(SymbolId id);
  void notePassed(SymbolId op) { passed_.insert(fingerprints_[op.index]); }
  // Checks the body that holds the place, if it was skipped.
  void catchUpAt(Span place);

 private:
  struct Start {
    uint32_t offset;
    SymbolId id;
  };

  std::string_view textOf(SymbolId callable) const;
  uint64_t ownFingerprint(SymbolId id) const;
  void catchUp(std::vector<SymbolId> wanted);

  Run& run_;
  Module& module_;
  Fingerprints& passed_;
  uint64_t otherFiles_ = 0;
  std::vector<Start> starts_;  // of the funcs and ops, in order
  // By symbol.
  std::vector<uint32_t> offsets_;
  std::vector<uint64_t> fingerprints_;
  std::vector<bool> skipped_;
};

}  // namespace opc::check
