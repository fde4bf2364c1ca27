#include "interop/cpp/ops.h"

#include <fmt/format.h>

#include <unordered_map>

#include "diagnostics/codes/signature.h"
#include "diagnostics/codes/tensorflow.h"
#include "diagnostics/spelling.h"
#include "interop/cpp/doc.h"
#include "interop/cpp/specs.h"
#include "interop/dtypes.h"
#include "interop/opdef/rules.h"

namespace opc::interop {
namespace {

class RegistrationReader {
 public:
  RegistrationReader(const OpRegistration& registration, Diagnostics& diagnostics)
      : registration_(registration),
        diagnostics_(diagnostics),
        signature_(registration.flags),
        attributesKnown_(!registration.mayHaveMoreAttributes),
        argumentsKnown_(!registration.mayHaveMoreArguments) {}

  Signature read() && {
    signature_.name = registration_.name ? registration_.name->bytes() : "this op";
    signature_.span = registration_.name ? registration_.name->span() : registration_.span;
    if (registration_.name) checkOpName(signature_.name, signature_.span, diagnostics_);
    readSpecs(registration_.attributes, readAttributeSpec, signature_.attributes, attributesKnown_);
    readSpecs(registration_.inputs, readArgumentSpec, signature_.inputs, argumentsKnown_);
    readSpecs(registration_.outputs, readArgumentSpec, signature_.outputs, argumentsKnown_);
    settleUnknownNames();
    implyMinimums(signature_, ListForm::Length, EmptyDefault::Refused);
    implyMinimums(signature_, ListForm::Types, EmptyDefault::Refused);
    signature_.stateful = signature_.stateful || hasResourceArgument(signature_);
    if (registration_.doc) readDoc(*registration_.doc);
    checkCalledOnce(registration_.docCalls, "Doc");
    checkCalledOnce(registration_.deprecations, "Deprecated");
    checkCalledOnce(registration_.shapeFunctions, "SetShapeFn");
    validateForTensorFlow(signature_, diagnostics_);
    return std::move(signature_);
  }

 private:
  template <class Member, class Read>
  void readSpecs(const std::vector<SpelledText>& specs, Read read, std::vector<Member>& members, bool& allKnown) {
    for (const SpelledText& spec : specs) {
      Member member = read(spec, diagnostics_);
      if (member.name.empty()) {
        allKnown = false;
      } else {
        members.push_back(std::move(member));
      }
    }
  }

  // A name that no attribute has may be a misspelt data type, or belong to an attribute that could not be read.
  void settleUnknownNames() {
    const AttributeIndex attributes(signature_);
    const std::vector<std::string_view> types = dataTypeNames();
    for (Argument* argument : argumentsOf(signature_)) {
      if (!attributesKnown_ && attributes.find(argument->lengthAttr) == nullptr) argument->lengthAttr.clear();
      if (argument->typeAttr.empty() || attributes.find(argument->typeAttr) != nullptr) continue;
      if (attributesKnown_) {
        if (closestWord(argument->typeAttr, types).empty()) continue;
        diagnostics_
            .report(argument->typeSpan, code::kUnknownAttribute,
                    fmt::format("{} is not a data type or an attribute of {}", argument->typeAttr, signature_.name))
            .suggest(argument->typeAttr, types);
      }
      argument->typeAttr.clear();
    }
  }

  void readDoc(const SpelledText& text) {
    DocParts parts = splitDocText(text.bytes());
    setOpDoc(signature_, parts.op);
    std::unordered_map<std::string_view, std::string*> docs;
    for (Argument* argument : argumentsOf(signature_)) docs.emplace(argument->name, &argument->doc);
    for (Attribute& attribute : signature_.attributes) docs.emplace(attribute.name, &attribute.doc);
    for (DocParts::Member& member : parts.members) {
      if (const auto found = docs.find(member.name); found != docs.end()) {
        *found->second = std::move(member.doc);
      } else if (attributesKnown_ && argumentsKnown_) {
        diagnostics_
            .report(text.span(member.name), code::kUnknownDocName,
                    fmt::format("{} has no attribute, input or output {} to describe", signature_.name, member.name))
            .help("indent the line if it is prose");
      }
    }
  }

  void checkCalledOnce(const std::vector<Span>& calls, std::string_view name) {
    if (calls.size() < 2) return;
    diagnostics_.report(calls[1], code::kRepeatedCall, fmt::format("{} is called twice", name))
        .related(calls[0], "first called here");
  }

  const OpRegistration& registration_;
  Diagnostics& diagnostics_;
  Signature signature_;
  bool attributesKnown_;
  bool argumentsKnown_;
};

}  // namespace

Signature readRegistration(const OpRegistration& registration, Diagnostics& diagnostics) {
  return RegistrationReader(registration, diagnostics).read();
}

}  // namespace opc::interop
