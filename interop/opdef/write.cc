// Signatures to OpList text.
#include <fmt/format.h>

#include "interop/dtypes.h"
#include "interop/interop.h"
#include "interop/opdef/extras.h"
#include "interop/opdef/rules.h"
#include "interop/opdef/translate.h"
#include "interop/opdef/values.h"

namespace opc::interop {
namespace {

using proto::Message;
using proto::Type;

template <class Member>
Message startMember(Type type, const Member& member, const Extras& extras) {
  Message message(type);
  message.add("name", member.name);
  const auto doc = extras.docs.find(member.name);
  message.add("description", doc != extras.docs.end() ? doc->second : member.doc);
  return message;
}

Message writeAttribute(const Attribute& attribute, const Extras& extras) {
  Message message = startMember(Type::AttrDef, attribute, extras);
  const std::string_view element = findAttrKind(attribute.type)->name;
  message.add("type", attribute.type.list ? fmt::format("list({})", element) : std::string(element));
  if (attribute.defaultValue) message.add("default_value", writeAttrValue(*attribute.defaultValue, attribute.type));
  if (attribute.allowed) message.add("allowed_values", writeAttrValue({*attribute.allowed}, attribute.type));
  message.add("has_minimum", attribute.minimum.has_value());
  if (attribute.minimum) message.add("minimum", std::get<int64_t>(attribute.minimum->value));
  return message;
}

Message writeArgument(const Argument& argument, const AttributeIndex& attributes, const Extras& extras) {
  Message message = startMember(Type::ArgDef, argument, extras);
  if (argument.typeAttr.empty()) {
    message.add("type", info(argument.kind).number);
  } else {
    message.add(attributes.find(argument.typeAttr)->type.list ? "type_list_attr" : "type_attr", argument.typeAttr);
  }
  message.add("number_attr", argument.lengthAttr);
  message.add("is_ref", argument.ref);
  if (const auto fullType = extras.fullTypes.find(argument.name); fullType != extras.fullTypes.end()) {
    message.add("experimental_full_type", fullType->second);
  }
  for (auto [data, end] = extras.handleData.equal_range(argument.name); data != end; ++data) {
    message.add("handle_data", data->second);
  }
  return message;
}

Message writeOp(const Signature& signature) {
  const Extras extras = extrasOf(signature);
  const AttributeIndex attributes(signature);
  Message op(Type::OpDef);
  op.add("name", signature.name);
  for (const Argument& input : signature.inputs) op.add("input_arg", writeArgument(input, attributes, extras));
  for (const Argument& output : signature.outputs) op.add("output_arg", writeArgument(output, attributes, extras));
  for (const Attribute& attribute : signature.attributes) op.add("attr", writeAttribute(attribute, extras));
  for (const std::string& output : extras.controlOutputs) op.add("control_output", output);
  op.add("summary", extras.doc.summary);
  op.add("description", extras.doc.description);
  if (signature.deprecation) {
    Message deprecation(Type::OpDeprecation);
    deprecation.add("version", signature.deprecation->version);
    deprecation.add("explanation", signature.deprecation->explanation);
    op.add("deprecation", std::move(deprecation));
  }
  op.add("is_aggregate", signature.aggregate);
  op.add("is_commutative", signature.commutative);
  op.add("is_stateful", signature.stateful);
  op.add(key::kUninitializedInput, extras.uninitializedInput);
  op.add(key::kDistributed, extras.distributed);
  return op;
}

}  // namespace

std::string writeOpList(std::span<const Signature> signatures, Diagnostics& diagnostics) {
  std::string text;
  OpNames names;
  for (const Signature& signature : signatures) {
    const std::optional<Signature> translated = inTensorFlowTerms(signature, diagnostics);
    if (!translated || !names.declare(translated->name, translated->span, diagnostics)) continue;
    Message list(Type::OpList);
    list.add("op", writeOp(*translated));
    text += print(list);
  }
  return text;
}

}  // namespace opc::interop
