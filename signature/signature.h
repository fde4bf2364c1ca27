// What a caller sees of an op. The op language, TensorFlow's OpList text and C++ registrations all become this.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "diagnostics/source.h"
#include "types/type_set.h"

namespace opc {

enum class AttrClass : uint8_t { Scalar, Type, Shape, Tensor, Func };

struct AttrType {
  AttrClass of = AttrClass::Scalar;
  Kind kind = Kind::Invalid;  // of a Scalar
  bool list = false;

  friend bool operator==(const AttrType&, const AttrType&) = default;
};

// Written {2, ?, 3}, or ? for an unknown rank.
struct ShapeValue {
  std::optional<std::vector<int64_t>> sizes;  // -1 is unknown

  friend bool operator==(const ShapeValue&, const ShapeValue&) = default;
};

// A tensor, a func, or a shape that ShapeValue cannot hold. Written as a string of protobuf text; interop reads it.
struct ProtoValue {
  std::string text;

  friend bool operator==(const ProtoValue&, const ProtoValue&) = default;
};

struct AttrValue {
  using List = std::vector<AttrValue>;
  // Every integer kind is an int64_t (a uint64 wraps), and every float a double already rounded to its kind.
  std::variant<bool, int64_t, double, std::complex<double>, std::string, Kind, ShapeValue, ProtoValue, List> value;
  Span span;
};

// Type parameters are attributes too, and stand first.
struct Attribute {
  std::string name;
  Span span;
  std::string doc;
  AttrType type;
  bool typeParameter = false;        // declared in [ ]
  std::optional<AttrValue> minimum;  // of the attribute's kind; for a list an int64_t, which bounds the length
  std::optional<std::vector<AttrValue>> allowed;  // of the elements; absent for the set `any`
  std::optional<AttrValue> defaultValue;
};

struct Dimension {
  enum class Form : uint8_t {
    Name,        // a size that an input binds
    Expression,  // computed from sizes, attributes, rank-0 inputs and constants
    Unknown,     // ?
  };
  Form form = Form::Name;
  std::string text;  // as written, on one line
  // After @: an integer attribute, a rank-0 input, or a decimal number. At most one dimension of a shape has it.
  std::string axis;
};

struct Shape {
  bool batched = false;
  std::vector<Dimension> dimensions;
};

struct Argument {
  std::string name;
  Span span;
  std::string doc;
  Kind kind = Kind::Invalid;  // if there is no typeAttr
  std::string typeAttr;       // a `type`, or a list of types for one tensor each
  bool widened = false;       // wide(typeAttr)
  Span typeSpan;
  std::string lengthAttr;  // the N of [N]T
  Span lengthSpan;
  bool ref = false;
  bool optional = false;
  std::optional<Shape> shape;
  // Of an output of a gradient op: an input. The output has that input's own shape, and is the sum over the batch
  // elements that share it. If the input is absent, the output has no batch and every size is 0.
  std::string gradientOf;
};

struct Deprecation {
  int64_t version = 0;
  std::string explanation;
};

// One `key = value` of @tf(...), which interop reads.
struct TensorFlowOption {
  std::string key;
  Span span;
  AttrValue value;  // a bool, an int64_t, a string, or a List of these
};

struct Signature {
  std::string name;
  Span span;
  std::string doc;
  std::vector<Attribute> attributes;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<std::string> sizeNames;     // in the order that the inputs bind them
  std::vector<std::string> requirements;  // each condition as written, on one line
  bool hasBody = false;
  bool derived = false;      // `@grad` made it, and no source declares it
  bool acrossBatch = false;  // its results for one batch element depend on the others, or on its position
  bool stateful = false;
  bool commutative = false;
  bool aggregate = false;
  std::optional<Deprecation> deprecation;
  std::optional<std::string> gradient;  // @grad gives an empty name, and @grad(Other) "Other"
  std::vector<TensorFlowOption> tensorflow;

  const Attribute* findAttribute(std::string_view attribute) const;
  // Whether the inputs determine the attribute: as a type, a list of types or a length.
  bool isInferred(const Attribute& attribute) const;
};

// The kinds that a `type` attribute allows, without repetitions.
TypeSet allowedKinds(const Attribute& attribute);

// NaN equals NaN, and 0 differs from -0. Spans do not count.
bool sameValue(const AttrValue& a, const AttrValue& b);

// Both as the op language writes them.
std::string describe(AttrType type);
std::string describe(const AttrValue& value, AttrType type);

// A string literal of the op language, with any bytes in it.
std::string stringLiteral(std::string_view bytes);

}  // namespace opc
