#include "interop/cpp/sources.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <tuple>

#include "diagnostics/codes/tensorflow.h"
#include "interop/cpp/kernels.h"
#include "interop/cpp/ops.h"
#include "interop/opdef/rules.h"

namespace opc::interop {
namespace {

class Program {
 public:
  Program(CppReader& reader, std::span<const Signature> otherOps) : reader_(reader), otherOps_(otherOps) {}

  std::vector<Signature> read() && {
    const bool isWhole =
        reader_.forEachUnit(Framework::TensorFlow, [&](FileId, const TranslationUnit& unit) { readUnit(unit); });
    kernelsKnown_ = kernelsKnown_ && isWhole;
    if (reader_.purpose() == Purpose::Check) checkKernels();
    return std::move(ops_);
  }

 private:
  // Where a registration stands, and the use of the macro that made it.
  using Origin = std::tuple<Span, Span, std::string>;

  void readUnit(const TranslationUnit& unit) {
    Registrations found = findRegistrations(unit, reader_.sources());
    for (const Unresolved& gap : found.gaps) reader_.reportGap(gap);
    kernelsKnown_ = kernelsKnown_ && found.gaps.empty();
    std::set<Origin> origins;
    for (const OpRegistration& op : found.ops) {
      // Several files may include the header that has an op.
      const Origin origin{op.span, op.site, op.name ? op.name->bytes() : ""};
      if (!origins_.contains(origin)) readOp(op);
      origins.insert(origin);
    }
    origins_.merge(origins);
    if (reader_.purpose() != Purpose::Check) return;
    for (KernelRegistration& kernel : found.kernels) addKernel(std::move(kernel));
  }

  void readOp(const OpRegistration& registration) {
    Diagnostics found;
    Signature op = readRegistration(registration, found);
    const Span place = registration.site.file ? registration.site : op.span;
    if (registration.name) names_.declare(op.name, place, found);
    const bool checking = reader_.purpose() == Purpose::Check;
    for (const Unresolved& part : registration.unresolved)
      reader_.reportUnresolved({part.span, part.message, true}, found);
    if (registration.unresolvedDoc && reader_.purpose() != Purpose::Compare) {
      reader_.reportUnresolved({*registration.unresolvedDoc, "this documentation cannot be resolved"}, found);
    }
    if (checking && registration.shapeFunctions.empty() && !registration.mayHaveMoreCalls) {
      found.report(place, code::kNoShapeFunction, fmt::format("{} has no shape function", op.name))
          .help("add .SetShapeFn(...), with shape_inference::UnknownShape if nothing is known");
    }
    if (reader_.purpose() == Purpose::Convert && !registration.typeConstructors.empty()) {
      found.report(registration.typeConstructors.front(), code::kNotExported,
                   "the full types that this sets are left out");
    }
    reader_.publish(found, registration.site);
    if (found.errorCount() > 0 || !registration.name) return;
    if (registration.unresolved.empty() || (checking && !registration.mayHaveMoreAttributes))
      ops_.push_back(std::move(op));
  }

  void addKernel(KernelRegistration kernel) {
    Diagnostics found;
    for (const Unresolved& part : kernel.unresolved) reader_.reportUnresolved(part, found);
    reader_.publish(found, kernel.site);
    if (kernel.op) {
      kernels_[*kernel.op].push_back(std::move(kernel));
    } else {
      kernelsKnown_ = false;
    }
  }

  void checkKernels() {
    if (kernels_.empty()) return;
    Diagnostics found;
    for (const Signature& op : ops_) {
      checkKernelsFit(op, kernels_[op.name], found);
      if (kernelsKnown_) checkKernelsCover(op, kernels_[op.name], found);
    }
    // An op that is not declared in these sources may well have more kernels elsewhere.
    for (const Signature& op : otherOps_) {
      if (!names_.contains(op.name)) checkKernelsFit(op, kernels_[op.name], found);
    }
    reader_.publish(found, {});
  }

  CppReader& reader_;
  std::span<const Signature> otherOps_;
  std::set<Origin> origins_;
  OpNames names_;
  std::vector<Signature> ops_;
  std::map<std::string, std::vector<KernelRegistration>> kernels_;
  bool kernelsKnown_ = true;  // false if one may have been missed
};

}  // namespace

std::vector<Signature> readCppSources(CppReader& reader, std::span<const Signature> otherOps) {
  return Program(reader, otherOps).read();
}

}  // namespace opc::interop
