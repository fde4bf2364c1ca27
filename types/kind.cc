#include "types/kind.h"

#include <iterator>

namespace opc {
namespace {

// DLDataTypeCode, as of DLPack 1.1.
enum : int { kDlInt = 0, kDlUint = 1, kDlFloat = 2, kDlBfloat = 4, kDlComplex = 5, kDlBool = 6 };
enum : int { kDlE4M3B11FNUZ = 9, kDlE4M3FN, kDlE4M3FNUZ, kDlE5M2, kDlE5M2FNUZ, kDlE8M0FNU };
enum : int { kDlE2M3FN = 15, kDlE3M2FN, kDlE2M1FN };
// DLPack packs elements of under 8 bits. Here each has a byte, so their codes differ and a packed tensor is refused.
constexpr int kPadded = 128;

constexpr KindFlags kNarrowFloat = kFloat | kNarrow | kDifferentiable;

using enum Encoding;
using enum Kind;

// DLPack, NumPy and PyTorch see a quantized kind as its integer.
// clang-format off
constexpr KindInfo kKinds[] = {
    // kind, name, flags, bits, format, base, C++, DLPack, NumPy, PyTorch, TensorFlow, number
    {Invalid, "invalid type", 0},
    {Bool, "bool", kBoolean, 8, {}, Invalid, "bool", kDlBool, "bool", "bool", "bool", 10},
    {Int, "int", kInteger | kWordSized},
    {Int8, "int8", kInteger, 8, {}, Invalid, "int8_t", kDlInt, "int8", "int8", "int8", 6},
    {Int16, "int16", kInteger, 16, {}, Invalid, "int16_t", kDlInt, "int16", "int16", "int16", 5},
    {Int32, "int32", kInteger, 32, {}, Invalid, "int32_t", kDlInt, "int32", "int32", "int32", 3},
    {Int64, "int64", kInteger, 64, {}, Invalid, "int64_t", kDlInt, "int64", "int64", "int64", 9},
    {Uint, "uint", kInteger | kUnsigned | kWordSized},
    {Uint8, "uint8", kInteger | kUnsigned, 8, {}, Invalid, "uint8_t", kDlUint, "uint8", "uint8", "uint8", 4},
    {Uint16, "uint16", kInteger | kUnsigned, 16, {}, Invalid, "uint16_t", kDlUint, "uint16", "uint16", "uint16", 17},
    {Uint32, "uint32", kInteger | kUnsigned, 32, {}, Invalid, "uint32_t", kDlUint, "uint32", "uint32", "uint32", 22},
    {Uint64, "uint64", kInteger | kUnsigned, 64, {}, Invalid, "uint64_t", kDlUint, "uint64", "uint64", "uint64", 23},
    {Uintptr, "uintptr", kInteger | kUnsigned | kWordSized},
    {Float8E4M3FN, "float8_e4m3fn", kNarrowFloat, 8, {4, 3, OnesAreNan}, Invalid, "opc::float8_e4m3fn", kDlE4M3FN, "float8_e4m3fn", "float8_e4m3fn", "float8_e4m3fn", 25},
    {Float8E5M2, "float8_e5m2", kNarrowFloat, 8, {5, 2}, Invalid, "opc::float8_e5m2", kDlE5M2, "float8_e5m2", "float8_e5m2", "float8_e5m2", 24},
    {Float16, "float16", kNarrowFloat, 16, {5, 10}, Invalid, "opc::float16", kDlFloat, "float16", "float16", "half", 19},
    {BFloat16, "bfloat16", kNarrowFloat, 16, {8, 7}, Invalid, "opc::bfloat16", kDlBfloat, "bfloat16", "bfloat16", "bfloat16", 14},
    {Float32, "float32", kFloat | kDifferentiable, 32, {8, 23}, Invalid, "float", kDlFloat, "float32", "float32", "float", 1},
    {Float64, "float64", kFloat | kDifferentiable, 64, {11, 52}, Invalid, "double", kDlFloat, "float64", "float64", "double", 2},
    {Complex64, "complex64", kComplex, 64, {}, Float32, "opc::complex64", kDlComplex, "complex64", "complex64", "complex64", 8},
    {Complex128, "complex128", kComplex, 128, {}, Float64, "opc::complex128", kDlComplex, "complex128", "complex128", "complex128", 18},
    {String, "string", kString, 0, {}, Invalid, "", -1, "", "", "string", 7},
    {QInt8, "qint8", kQuantized, 8, {}, Int8, "int8_t", kDlInt, "int8", "int8", "qint8", 11},
    {QUint8, "quint8", kQuantized, 8, {}, Uint8, "uint8_t", kDlUint, "uint8", "uint8", "quint8", 12},
    {QInt16, "qint16", kQuantized, 16, {}, Int16, "int16_t", kDlInt, "int16", "int16", "qint16", 15},
    {QUint16, "quint16", kQuantized, 16, {}, Uint16, "uint16_t", kDlUint, "uint16", "uint16", "quint16", 16},
    {QInt32, "qint32", kQuantized, 32, {}, Int32, "int32_t", kDlInt, "int32", "int32", "qint32", 13},
    {Resource, "resource", kOpaque, 0, {}, Invalid, "", -1, "", "", "resource", 20},
    {Variant, "variant", kOpaque, 0, {}, Invalid, "", -1, "", "", "variant", 21},
    {Float8E4M3FNUZ, "float8_e4m3fnuz", kNarrowFloat | kSmall, 8, {4, 3, MinusZeroIsNan, 1}, Invalid, "opc::float8_e4m3fnuz", kDlE4M3FNUZ, "float8_e4m3fnuz", "float8_e4m3fnuz", "float8_e4m3fnuz", 26},
    {Float8E4M3B11FNUZ, "float8_e4m3b11fnuz", kNarrowFloat | kSmall, 8, {4, 3, MinusZeroIsNan, 4}, Invalid, "opc::float8_e4m3b11fnuz", kDlE4M3B11FNUZ, "float8_e4m3b11fnuz", "", "float8_e4m3b11fnuz", 27},
    {Float8E5M2FNUZ, "float8_e5m2fnuz", kNarrowFloat | kSmall, 8, {5, 2, MinusZeroIsNan, 1}, Invalid, "opc::float8_e5m2fnuz", kDlE5M2FNUZ, "float8_e5m2fnuz", "float8_e5m2fnuz", "float8_e5m2fnuz", 28},
    {Int4, "int4", kInteger | kNarrow | kSmall, 4, {}, Int8, "opc::NarrowInteger<int8_t>", kPadded + kDlInt, "int4", "", "int4", 29},
    {Uint4, "uint4", kInteger | kUnsigned | kNarrow | kSmall, 4, {}, Uint8, "opc::NarrowInteger<uint8_t>", kPadded + kDlUint, "uint4", "", "uint4", 30},
    {Float4E2M1FN, "float4_e2m1fn", kNarrowFloat | kSmall, 4, {2, 1, AllFinite}, Invalid, "opc::float4_e2m1fn", kPadded + kDlE2M1FN, "float4_e2m1fn", "", "", 31},
    {Float6E2M3FN, "float6_e2m3fn", kNarrowFloat | kSmall, 6, {2, 3, AllFinite}, Invalid, "opc::float6_e2m3fn", kPadded + kDlE2M3FN, "float6_e2m3fn", "", "", 32},
    {Float6E3M2FN, "float6_e3m2fn", kNarrowFloat | kSmall, 6, {3, 2, AllFinite}, Invalid, "opc::float6_e3m2fn", kPadded + kDlE3M2FN, "float6_e3m2fn", "", "", 33},
    {Float8E8M0FNU, "float8_e8m0fnu", kFloat | kNarrow | kSmall, 8, {8, 0, PowersOfTwo}, Invalid, "opc::float8_e8m0fnu", kDlE8M0FNU, "float8_e8m0fnu", "float8_e8m0fnu", "", 34},
    {UntypedBool, "untyped bool", kUntyped | kBoolean, 0, {}, Bool},
    {UntypedInt, "untyped int", kUntyped | kInteger, 0, {}, Int},
    {UntypedRune, "untyped rune", kUntyped | kInteger, 0, {}, Int32},
    {UntypedFloat, "untyped float", kUntyped | kFloat, 0, {}, Float64},
    {UntypedComplex, "untyped complex", kUntyped | kComplex, 0, {}, Complex128},
    {UntypedString, "untyped string", kUntyped | kString, 0, {}, String},
    {UntypedNil, "untyped nil", kUntyped},
};
// clang-format on

constexpr bool rowsFollowTheEnum() {
  for (size_t i = 0; i < std::size(kKinds); ++i) {
    if (static_cast<size_t>(kKinds[i].kind) != i) return false;
  }
  return kKinds[std::size(kKinds) - 1].kind == UntypedNil;
}
static_assert(rowsFollowTheEnum());

}  // namespace

std::span<const KindInfo> kindTable() { return std::span(kKinds).subspan(1); }

const KindInfo& info(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }

std::optional<Kind> findKind(std::string_view name) {
  if (name == "byte") return Uint8;
  if (name == "rune") return Int32;
  for (const KindInfo& row : kindTable()) {
    if (row.name == name && !is(row.kind, kUntyped)) return row.kind;
  }
  return std::nullopt;
}

Kind wide(Kind kind) {
  if (!is(kind, kNarrow)) return kind;
  return is(kind, kFloat) ? Float32 : info(kind).base;
}

Kind complexOf(Kind part) {
  for (const KindInfo& row : kindTable()) {
    if (is(row.kind, kComplex) && partOf(row.kind) == part) return row.kind;
  }
  return Invalid;
}

Kind partOf(Kind complex) { return is(complex, kUntyped) ? UntypedFloat : info(complex).base; }

bool sameWidth(Kind a, Kind b) {
  const auto standsIn = [](Kind byte, Kind other) { return byte == Uint8 && info(other).bits == 6; };
  return info(a).bits == info(b).bits || standsIn(a, b) || standsIn(b, a);
}

bool tensorCanHold(Kind kind) { return kind != Invalid && !is(kind, kUntyped | kWordSized); }

bool bodyCanHold(Kind kind) { return tensorCanHold(kind) && !is(kind, kString | kOpaque); }

}  // namespace opc
