// Reads a message that TensorFlow has serialised. Its C interface has no other way to all of a node's attributes.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_WIRE_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_WIRE_H

#include <cstdint>
#include <string_view>
#include <vector>

namespace opc::hosted {

enum class Wire : uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

// One of the two is set.
struct Field {
  uint64_t bits = 0;
  std::string_view bytes;
};

inline Field takeField(std::string_view& rest, Wire wire) {
  const size_t fixed = wire == Wire::Fixed32 ? 4 : wire == Wire::Fixed64 ? 8 : 0;
  uint64_t bits = 0;
  for (size_t i = 0, more = 1; more != 0 && !rest.empty(); ++i, rest.remove_prefix(1)) {
    const uint64_t byte = static_cast<uint8_t>(rest.front());
    bits |= fixed > 0 ? byte << (8 * i) : (byte & 0x7f) << (7 * i);
    more = fixed > 0 ? fixed - i - 1 : byte & 0x80;
  }
  if (wire != Wire::Bytes) return {bits, {}};
  const std::string_view bytes = rest.substr(0, bits);
  rest.remove_prefix(bytes.size());
  return {0, bytes};
}

// All that have this number. Those that are numbers may be packed.
inline std::vector<Field> fieldsOf(std::string_view message, uint64_t number, Wire wire = Wire::Bytes) {
  std::vector<Field> fields;
  while (!message.empty()) {
    const uint64_t tag = takeField(message, Wire::Varint).bits;
    Field field = takeField(message, static_cast<Wire>(tag & 7));
    if (tag >> 3 != number) continue;
    if (static_cast<Wire>(tag & 7) == wire) {
      fields.push_back(field);
    } else {
      while (!field.bytes.empty()) fields.push_back(takeField(field.bytes, wire));
    }
  }
  return fields;
}

// Zero and empty if it is absent.
inline Field fieldOf(std::string_view message, uint64_t number, Wire wire = Wire::Bytes) {
  const std::vector<Field> fields = fieldsOf(message, number, wire);
  return fields.empty() ? Field() : fields.back();
}

}  // namespace opc::hosted

#endif
