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

// One item of a shape. A body sees it as one dimension, even if it is a run.
struct Dimension {
  enum class Form : uint8_t {
    Name,        // a size, or a list of sizes, that an input binds
    Expression,  // computed from sizes, attributes, shared inputs and constants
    Unknown,     // ?
  };
  Form form = Form::Name;
  std::string text;  // as written, on one line, without `each` and `...`
  // After @: an integer attribute, a rank-0 input, or a decimal number. For a run: a list attribute or a rank-1 input.
  std::string axis;
  bool run = false;   // `text...`: it is a list, and the tensor has a dimension for each of its sizes
  bool each = false;  // it differs between the tensors of a list
  std::string binds;  // the name that an Expression of an input gives its value, as `2 * H` does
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

// Whether its first size is `?`. In an op with a body, that is the number of rows that a builder keeps.
bool isOpen(const Argument& argument);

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

// size name = text
struct SizeMember {
  std::string name;
  std::string text;               // as written, on one line
  size_t requirementsBefore = 0;  // they run in the order written
};

// The ops that `@grad` makes of an op F, which no source declares. Each takes the inputs x of F. Then t and s have a
// tensor for each float input, and d for each float output.
enum class Derivation : uint8_t {
  None,
  Gradient,  // (x, d) gives the gradient of <d, F(x)>
  Jvp,       // (x, t) gives the derivative of F along t
  Hvp,       // (x, t, d) gives the gradient of <d, Jvp(x, t)> by x
  Jvp2,      // (x, t, s) gives the derivative of Jvp(x, t) along s
};

struct Signature {
  std::string name;
  Span span;
  std::string doc;
  std::vector<Attribute> attributes;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<std::string> sizeNames;  // in the order that the inputs bind them
  // The lists of sizes that the inputs bind, such as the S of `S...`. Graphs and kernels read list number i as they
  // read a list attribute of int64, with the number attributes.size() + i.
  std::vector<std::string> sizeLists;
  std::vector<SizeMember> sizeMembers;
  std::vector<std::string> requirements;  // each condition as written, on one line
  bool hasBody = false;
  Derivation derivation = Derivation::None;
  std::string origin;        // if it is derived: the op with `@grad`
  bool acrossBatch = false;  // its results for one batch element depend on the others, or on its position
  bool stateful = false;
  bool commutative = false;
  bool aggregate = false;
  std::optional<Deprecation> deprecation;
  std::optional<std::string> gradient;  // @grad gives an empty name, and @grad(Other) "Other"
  std::vector<TensorFlowOption> tensorflow;
  std::optional<AttrValue> torchSchema;  // the string of @torch(schema = ...)

  const Attribute* findAttribute(std::string_view attribute) const;
  // Whether the inputs determine the attribute: as a type, a list of types or a length.
  bool isInferred(const Attribute& attribute) const;
};

// Whether the declared shape has a run.
bool hasRun(const Argument& argument);

// The signature as its graphs see it: with an attribute for each of `sizeLists`.
Signature withSizeLists(Signature signature);

// The kinds that a `type` attribute allows, without repetitions.
TypeSet allowedKinds(const Attribute& attribute);

// NaN equals NaN, and 0 differs from -0. Spans do not count.
bool sameValue(const AttrValue& a, const AttrValue& b);

// As the op language writes them.
std::string describe(const Dimension& dimension);
std::string describe(const Shape& shape);
std::string describe(AttrType type);
std::string describe(const AttrValue& value, AttrType type);

// A string literal of the op language, with any bytes in it.
std::string stringLiteral(std::string_view bytes);

}  // namespace opc
