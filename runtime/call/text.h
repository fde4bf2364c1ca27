// The pieces of error messages.
#ifndef OPC_RUNTIME_CALL_TEXT_H
#define OPC_RUNTIME_CALL_TEXT_H

#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/call/invocation.h"

namespace opc::rt {

// What does not fit is cut off.
struct Text {
  char text[400];
  size_t size = 0;

  Text() { text[0] = '\0'; }

  [[gnu::cold, gnu::format(printf, 2, 3)]] Text& add(const char* format, ...) {
    va_list values;
    va_start(values, format);
    std::vsnprintf(text + size, sizeof(text) - size, format, values);
    va_end(values);
    size += std::strlen(text + size);
    return *this;
  }
};

[[gnu::cold]] inline Text nameOf(const Tensor& tensor) {
  Text name;
  name.add("%s", tensor.argument->name);
  return has(*tensor.argument, OPC_ARGUMENT_LIST) ? name.add("[%zu]", tensor.item) : name;
}

[[gnu::cold]] inline Text shapeText(int rank, const int64_t* shape, bool withUnknowns = true) {
  Text text;
  text.add("[");
  for (int i = 0; i < rank; ++i) {
    text.add("%s", i > 0 ? ", " : "");
    shape[i] == -1 && withUnknowns ? text.add("?") : text.add("%" PRId64, shape[i]);
  }
  return text.add("]");
}

// "x has shape [2, 3]"
[[gnu::cold]] inline Text hasShape(const Tensor& tensor) {
  return nameOf(tensor).add(" has shape %s", shapeText(tensor.rank, tensor.shape).text);
}

// "D", or "S...@axes"
[[gnu::cold]] inline Text dimensionText(const opc_op& op, const opc_argument& argument, int d) {
  Text text;
  text.add("%s%s%s", has(argument, d, OPC_DIMENSION_EACH) ? "each " : "", argument.dimensions[d].text,
           has(argument, d, OPC_DIMENSION_RUN) ? "..." : "");
  if (!has(argument, d, OPC_DIMENSION_PLACED)) return text;
  const opc_dimension_details& details = detailsOf(argument)[d];
  if (details.axis_attribute >= 0) return text.add("@%s", op.attributes[details.axis_attribute].name);
  if (details.axis_input >= 0) return text.add("@%s", op.inputs[details.axis_input].name);
  return text.add("@%d", static_cast<int>(details.axis));
}

// "[..., D]"
[[gnu::cold]] inline Text declaredShape(const opc_op& op, const opc_argument& argument) {
  const bool batched = has(argument, OPC_ARGUMENT_BATCHED);
  Text text;
  text.add("[%s", batched ? "..." : "");
  for (int i = 0; i < argument.rank; ++i)
    text.add("%s%s", batched || i > 0 ? ", " : "", dimensionText(op, argument, i).text);
  return text.add("]");
}

[[gnu::cold]] inline Text typeText(const Invocation& call, opc_type type) {
  const bool known = type > 0 && static_cast<size_t>(type) < call.op->library->type_count && call.info(type).name;
  return known ? Text().add("%s", call.info(type).name) : Text().add("the unknown type %d", static_cast<int>(type));
}

// The fewest digits that give the number back, as a float32 if it is one.
[[gnu::cold]] inline Text numberText(double number) {
  const bool single = static_cast<float>(number) == number;
  Text text;
  for (int digits = 6; digits <= 17; ++digits) {
    text = Text().add("%.*g", digits, number);
    const double read = std::strtod(text.text, nullptr);
    if ((single ? static_cast<float>(read) : read) == number) break;
  }
  return text;
}

}  // namespace opc::rt

#endif
