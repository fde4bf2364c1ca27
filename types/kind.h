// The kind table. Every rule about operators, conversions and type sets reads it; adding a kind is adding a row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace opc {

enum class Kind : uint8_t {
  Invalid,
  Bool,
  Int,
  Int8,
  Int16,
  Int32,
  Int64,
  Uint,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
  Uintptr,
  Float8E4M3FN,
  Float8E5M2,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
  String,
  QInt8,
  QUint8,
  QInt16,
  QUint16,
  QInt32,
  Resource,
  Variant,
  Float8E4M3FNUZ,
  Float8E4M3B11FNUZ,
  Float8E5M2FNUZ,
  Int4,
  Uint4,
  Float4E2M1FN,
  Float6E2M3FN,
  Float6E3M2FN,
  Float8E8M0FNU,
  // In Go's order: of two untyped numbers, the later kind is that of the result.
  UntypedBool,
  UntypedInt,
  UntypedRune,
  UntypedFloat,
  UntypedComplex,
  UntypedString,
  UntypedNil,
};

using KindFlags = uint16_t;
inline constexpr KindFlags kBoolean = 1 << 0;
inline constexpr KindFlags kInteger = 1 << 1;
inline constexpr KindFlags kUnsigned = 1 << 2;
inline constexpr KindFlags kFloat = 1 << 3;
inline constexpr KindFlags kNarrow = 1 << 4;  // for storage: computed as wide(kind)
inline constexpr KindFlags kComplex = 1 << 5;
inline constexpr KindFlags kString = 1 << 6;
inline constexpr KindFlags kQuantized = 1 << 7;
inline constexpr KindFlags kOpaque = 1 << 8;
inline constexpr KindFlags kUntyped = 1 << 9;
inline constexpr KindFlags kWordSized = 1 << 10;       // as wide as the target's word, so no tensor holds it
inline constexpr KindFlags kSmall = 1 << 11;           // a body has it only by name, not through a predeclared set
inline constexpr KindFlags kDifferentiable = 1 << 12;  // a float that can hold a gradient: it has a zero and a sign
inline constexpr KindFlags kReal = kInteger | kFloat;
inline constexpr KindFlags kNumeric = kReal | kComplex;

// How a float format departs from a sign, an exponent and a fraction in every pattern.
enum class Encoding : uint8_t {
  Ieee,            // the top exponent holds the infinities and NaNs
  OnesAreNan,      // only the magnitude of all ones is NaN
  MinusZeroIsNan,  // only the pattern of -0 is NaN
  AllFinite,       // what overflows becomes the extreme value
  PowersOfTwo,     // as OnesAreNan, with no sign, and half the smallest normal value in the place of zero
};

struct FloatFormat {
  int exponentBits = 0;
  int fractionBits = 0;
  Encoding encoding = Encoding::Ieee;
  int extraBias = 0;  // beyond that of IEEE 754

  constexpr bool hasInfinity() const { return encoding == Encoding::Ieee; }
  constexpr bool hasNan() const { return encoding != Encoding::AllFinite; }
  // A format without zero has no negative values either.
  constexpr bool hasZero() const { return encoding != Encoding::PowersOfTwo; }
  constexpr bool hasNegativeZero() const { return hasZero() && encoding != Encoding::MinusZeroIsNan; }

  constexpr uint64_t magnitudeMask() const { return (uint64_t{1} << (exponentBits + fractionBits)) - 1; }
  constexpr uint64_t signBit() const { return hasZero() ? magnitudeMask() + 1 : 0; }
  // The pattern of the highest finite value.
  constexpr uint64_t highestBits() const {
    if (hasInfinity()) return magnitudeMask() - (uint64_t{1} << fractionBits);
    return encoding == Encoding::OnesAreNan || encoding == Encoding::PowersOfTwo ? magnitudeMask() - 1
                                                                                 : magnitudeMask();
  }
  constexpr bool isFinite(uint64_t bits) const {
    return encoding == Encoding::MinusZeroIsNan ? bits != signBit() : (bits & magnitudeMask()) <= highestBits();
  }
  constexpr bool isInfinite(uint64_t bits) const {
    return hasInfinity() && (bits & magnitudeMask()) == highestBits() + 1;
  }

  constexpr int bias() const { return (1 << (exponentBits - 1)) - 1 + extraBias; }
  constexpr int minExponent() const { return 1 - bias(); }
  constexpr int maxExponent() const { return static_cast<int>(highestBits() >> fractionBits) - bias(); }
};

// An empty name or a negative code says that the framework lacks the kind.
struct KindInfo {
  Kind kind;
  std::string_view name;
  KindFlags flags = 0;
  int bits = 0;                 // 0 if there is no fixed width
  FloatFormat format;           // of a float
  Kind base = Kind::Invalid;    // a complex kind's parts, a quantized or narrow one's integer, an untyped one's default
  std::string_view cpp;         // in generated code
  int dlpackCode = -1;          // kept here because DLPack 0.6 has none for bool or float8
  std::string_view numpy;       // the dtype's name in NumPy or ml_dtypes; also JAX's
  std::string_view torch;       // torch.<name>
  std::string_view tensorflow;  // in a spec string; the enum's name is DT_ and this in capitals
  int number = -1;              // in the C interface, and in TensorFlow's enum if that has the kind
};

// Every row but that of Kind::Invalid.
std::span<const KindInfo> kindTable();
const KindInfo& info(Kind kind);

// Whether the kind has any of the flags.
inline bool is(Kind kind, KindFlags flags) { return (info(kind).flags & flags) != 0; }
inline std::string_view name(Kind kind) { return info(kind).name; }

// The kind that a program writes as `name`; `byte` and `rune` count.
std::optional<Kind> findKind(std::string_view name);

// What an element of a tensor takes: a kind of under 8 bits has the low bits of a byte. 0 if there is no fixed width.
inline int bytesOf(Kind kind) { return (info(kind).bits + 7) / 8; }

// float32 for a narrow float, int8 or uint8 for a narrow integer, otherwise the kind itself.
Kind wide(Kind kind);
// The integer of a quantized kind, otherwise the kind itself.
inline Kind storedKind(Kind kind) { return is(kind, kQuantized) ? info(kind).base : kind; }
// The complex kind with these parts, or Kind::Invalid.
Kind complexOf(Kind part);
// The kind of a complex kind's parts.
Kind partOf(Kind complex);

// Whether `bitcast` goes between kinds of these widths. No integer has 6 bits, so a byte stands in for one.
bool sameWidth(Kind a, Kind b);

bool tensorCanHold(Kind kind);
// Whether an op with a body can have a tensor of the kind.
bool bodyCanHold(Kind kind);

}  // namespace opc
