#include "interop/cpp/prelude.h"

#include <fmt/format.h>

#include <utility>

#include "interop/cursor.h"
#include "interop/dtypes.h"

namespace opc::interop {
namespace {

using Entry = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kCompilerMacros = R"(
#define __GNUC__ 12
#define __linux__ 1
#define __has_attribute(name) 0
#define __has_builtin(name) 0
#define __has_cpp_attribute(name) 0
#define __has_extension(name) 0
#define __has_feature(name) 0
#define OPC_PRAGMA(text)
#define TF_MAJOR_VERSION 2
#define TF_MINOR_VERSION 19
#define TF_PATCH_VERSION 1
#define TF_GRAPH_DEF_VERSION 2129
)";

// Those of TensorFlow's framework headers that stand for a registration.
constexpr std::string_view kResourceMacros = R"(
#define REGISTER_RESOURCE_HANDLE_OP(type) REGISTER_OP(#type "HandleOp").Output("resource: resource") \
    .Attr("container: string = ''").Attr("shared_name: string = ''").SetShapeFn(ScalarShape)
#define REGISTER_RESOURCE_HANDLE_KERNEL(type) REGISTER_KERNEL_BUILDER(Name(#type "HandleOp"), ResourceHandleOp)
)";

constexpr std::string_view kTorchMacros = R"(
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 10
#define TORCH_VERSION_PATCH 0
#define TORCH_SELECTIVE_NAME(name) name
#define TORCH_SELECTIVE_SCHEMA(schema) schema
#define C10_STRINGIZE_IMPL(text) #text
#define C10_STRINGIZE(text) C10_STRINGIZE_IMPL(text)
#define C10_CONCATENATE_IMPL(first, second) first##second
#define C10_CONCATENATE(first, second) C10_CONCATENATE_IMPL(first, second)
)";

// TF_CALL_<first> calls TF_CALL_<word> for each word of the second.
constexpr Entry kTypeLists[] = {
    {"tstring", "string"},
    {"INTEGRAL_TYPES_NO_INT32", "uint64 int64 uint32 uint16 int16 uint8 int8"},
    {"INTEGRAL_TYPES", "INTEGRAL_TYPES_NO_INT32 int32"},
    {"FLOAT_TYPES", "half bfloat16 float double"},
    {"REAL_NUMBER_TYPES", "INTEGRAL_TYPES FLOAT_TYPES"},
    {"REAL_NUMBER_TYPES_NO_BFLOAT16", "INTEGRAL_TYPES half float double"},
    {"REAL_NUMBER_TYPES_NO_INT32", "FLOAT_TYPES INTEGRAL_TYPES_NO_INT32"},
    {"COMPLEX_TYPES", "complex64 complex128"},
    {"NUMBER_TYPES", "REAL_NUMBER_TYPES COMPLEX_TYPES"},
    {"NUMBER_TYPES_NO_INT32", "REAL_NUMBER_TYPES_NO_INT32 COMPLEX_TYPES"},
    {"POD_TYPES", "NUMBER_TYPES bool"},
    {"POD_STRING_TYPES", "POD_TYPES string"},
    {"ALL_TYPES", "POD_STRING_TYPES resource variant"},
    {"GPU_NUMBER_TYPES", "FLOAT_TYPES"},
    {"GPU_NUMBER_TYPES_NO_HALF", "float double"},
    {"GPU_ALL_TYPES", "FLOAT_TYPES COMPLEX_TYPES bool"},
    {"QUANTIZED_TYPES", "qint8 quint8 qint32"},
    {"SAVE_RESTORE_TYPES", "REAL_NUMBER_TYPES_NO_BFLOAT16 COMPLEX_TYPES QUANTIZED_TYPES bool string"},
    {"CPU_PROXY_TYPES", "int64 int32 uint16 int16 int8 complex128"},
    {"GPU_PROXY_TYPES", "double float half bfloat16 int32 int8"},
};

constexpr Entry kSpecFunctions[] = {
    {"GetPaddingAttrString", "padding: {'SAME', 'VALID'}"},
    {"GetPaddingAttrStringWithExplicit", "padding: {'SAME', 'VALID', 'EXPLICIT'}"},
    {"GetExplicitPaddingsAttrString", "explicit_paddings: list(int) = []"},
    {"GetMirrorPadModeAttrString", "mode: {'REFLECT', 'SYMMETRIC'}"},
    {"GetConvnetDataFormatAttrString", "data_format: {'NHWC', 'NCHW'} = 'NHWC'"},
    {"GetConvnet3dDataFormatAttrString", "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'"},
    {"GetConvnetDataFormat2D3DAttrString", "data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'"},
    {"GetConvnetFilterFormatAttrString", "filter_format: {'HWIO', 'OIHW'} = 'HWIO'"},
    {"GetConvnet3dFilterFormatAttrString", "filter_format: {'DHWIO', 'OIDHW'} = 'DHWIO'"},
};

// Those that are not the dtype's own name, with or without `_t`. `long` has 64 bits wherever TensorFlow's has a dtype.
constexpr std::pair<std::string_view, Kind> kCppTypes[] = {
    {"signed char", Kind::Int8},
    {"unsigned char", Kind::Uint8},
    {"short", Kind::Int16},
    {"unsigned short", Kind::Uint16},
    {"short int", Kind::Int16},
    {"unsigned short int", Kind::Uint16},
    {"int", Kind::Int32},
    {"signed int", Kind::Int32},
    {"unsigned", Kind::Uint32},
    {"unsigned int", Kind::Uint32},
    {"long", Kind::Int64},
    {"long int", Kind::Int64},
    {"long long", Kind::Int64},
    {"long long int", Kind::Int64},
    {"unsigned long", Kind::Uint64},
    {"unsigned long long", Kind::Uint64},
    {"unsigned long int", Kind::Uint64},
    {"unsigned long long int", Kind::Uint64},
    {"size_t", Kind::Uint64},
    {"complex < float >", Kind::Complex64},
    {"complex < double >", Kind::Complex128},
    {"QInt8", Kind::QInt8},
    {"QUInt8", Kind::QUint8},
    {"QInt16", Kind::QInt16},
    {"QUInt16", Kind::QUint16},
    {"QInt32", Kind::QInt32},
    {"tstring", Kind::String},
    {"ResourceHandle", Kind::Resource},
    {"Variant", Kind::Variant},
};

// As the list for this one type spells it, which matters to a macro that quotes its argument.
std::string cppSpelling(Kind kind) {
  switch (kind) {
    case Kind::Bool:
    case Kind::Float32:
    case Kind::Float64:
      return std::string(info(kind).tensorflow);
    case Kind::Float16:
      return "Eigen::half";
    case Kind::Int64:
      return "::int64_t";
    case Kind::String:
      return "::tensorflow::tstring";
    case Kind::Resource:
      return "::tensorflow::ResourceHandle";
    case Kind::Variant:
      return "::tensorflow::Variant";
    default:
      return fmt::format("::tensorflow::{}", info(kind).tensorflow);
  }
}

}  // namespace

std::string preludeText() {
  std::string text(kCompilerMacros);
  text += kResourceMacros;
  text += kTorchMacros;
  for (const Kind kind : anyTypeSet()) {
    text += fmt::format("#define TF_CALL_{}(m) m({})\n", info(kind).tensorflow, cppSpelling(kind));
  }
  for (const auto& [list, members] : kTypeLists) {
    text += fmt::format("#define TF_CALL_{}(m)", list);
    for (TextCursor cursor(members); !cursor.atEnd(); cursor.skipBlanks()) {
      text += fmt::format(" TF_CALL_{}(m)", cursor.takeWhile(isWordCharacter));
    }
    text += '\n';
  }
  return text;
}

std::optional<std::string_view> findSpecFunction(std::string_view name) {
  for (const auto& [function, spec] : kSpecFunctions) {
    if (function == name) return spec;
  }
  return std::nullopt;
}

std::optional<Kind> findCppType(std::string_view name) {
  for (const auto& [spelling, kind] : kCppTypes) {
    if (spelling == name) return kind;
  }
  if (name.ends_with("_t")) name.remove_suffix(2);
  const std::optional<DataType> type = findDataType(name);
  return type && !type->ref ? std::optional(type->kind) : std::nullopt;
}

}  // namespace opc::interop
