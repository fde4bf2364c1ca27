// What the names in a size or a `require` stand for, so that `opc compat` sees a change behind one.
#pragma once

#include <map>
#include <memory>

#include "check/record.h"
#include "interop/compat/compat.h"

namespace opc::driver {

class DefinitionFinder {
 public:
  // It learns of the files that are checked from now on, and must outlive the checker.
  explicit DefinitionFinder(check::Checker& checker) { checker.recordIn(record_); }

  // Of a file that was checked without an error.
  std::shared_ptr<const interop::Definitions> of(const check::Package& package);

 private:
  // Its imports are defined already.
  interop::Definitions define(const check::Record::File& file) const;

  check::Record record_;
  std::map<FileId, std::shared_ptr<const interop::Definitions>> definitions_;
};

}  // namespace opc::driver
