#include "interop/torch/defaults.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>

#include "diagnostics/spelling.h"
#include "interop/characters.h"
#include "support/split.h"

namespace opc::interop::torch {
namespace {

// The names of each ScalarType, at its number.
constexpr std::string_view kScalarTypes[] = {"uint8",
                                             "int8",
                                             "int16 short",
                                             "int32 int",
                                             "int64 long",
                                             "float16 half",
                                             "float32 float",
                                             "float64 double",
                                             "complex32 chalf",
                                             "complex64 cfloat complex",
                                             "complex128 cdouble",
                                             "bool",
                                             "qint8",
                                             "quint8",
                                             "qint32",
                                             "bfloat16",
                                             "quint4x2",
                                             "quint2x4",
                                             "bits1x8",
                                             "bits2x4",
                                             "bits4x2",
                                             "bits8",
                                             "bits16",
                                             "float8_e5m2",
                                             "float8_e4m3fn",
                                             "float8_e5m2fnuz",
                                             "float8_e4m3fnuz",
                                             "uint16",
                                             "uint32",
                                             "uint64",
                                             "uint1 bit",
                                             "uint2",
                                             "uint3",
                                             "uint4",
                                             "uint5",
                                             "uint6",
                                             "uint7",
                                             "int1",
                                             "int2",
                                             "int3",
                                             "int4",
                                             "int5",
                                             "int6",
                                             "int7",
                                             "float8_e8m0fnu",
                                             "float4_e2m1fn_x2"};

std::optional<int64_t> valueOfWord(std::string_view word, const Type& type) {
  if (isOneOf(word, {"strided", "contiguous_format"})) return 0;
  if (word == "Mean") return 1;
  if (!withoutOptional(type).is("ScalarType") && !isOneOf(word, {"float", "complex", "long"})) return std::nullopt;
  const auto* row = std::ranges::find_if(
      kScalarTypes, [&](std::string_view names) { return std::ranges::count(split(names, ' '), word) > 0; });
  return row == std::end(kScalarTypes) ? std::nullopt : std::optional<int64_t>(row - kScalarTypes);
}

bool isDevice(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view index = colon == std::string_view::npos ? "0" : text.substr(colon + 1);
  return isOneOf(text.substr(0, colon),
                 {"cpu",  "cuda", "ipu", "xpu",  "mkldnn", "opengl", "opencl", "ideep", "hip",  "ve",
                  "fpga", "maia", "xla", "lazy", "vulkan", "mps",    "meta",   "hpu",   "mtia", "privateuseone"}) &&
         leadingInteger(index).value_or(INT64_MAX) <= INT32_MAX && std::ranges::all_of(index, isDigit) &&
         (index == "0" || index[0] != '0');
}

std::optional<double> leadingFloat(const std::string& number) {
  char* end = nullptr;
  errno = 0;
  const double value = std::strtod(number.c_str(), &end);
  return end == number.c_str() || errno == ERANGE ? std::nullopt : std::optional(value);
}

class DefaultReader {
 public:
  DefaultReader(const Parameter& argument, std::string_view text) : argument_(argument), text_(text) {}

  // Throws a Fault.
  Default read(std::span<const Token> value) const {
    const Type type = erased(argument_.type);
    const Form first = value.front().form;
    const bool isList = first == Form::Empty || first == Form::OpenSquare;
    if (type.is(kList)) return readList(value, isList);
    if (isOneOf(type.name, {"Tensor", "Generator", "Quantizer"})) {
      if (first != Form::None) refuse(fmt::format("the only default of a {} is None", type.name), asOptional());
    } else if (type.is("Device")) {
      if (first != Form::String || !isDevice(std::get<std::string>(constant(value, type))))
        refuse("the default of a Device is a string such as 'cpu' or 'cuda:0'", asOptional());
    } else if (!isOneOf(type.name, {kOptional, "str", "Scalar", "int", "bool", "float", "complex"})) {
      refuse(fmt::format("an argument of type {} can have no default", describe(argument_.type)), asOptional());
    } else if (isList) {
      refuse(fmt::format("the default of {} cannot be a list", describe(argument_.type)),
             type.is(kOptional) ? asOptional() : withType(fmt::format("{}[]", argument_.typeRange.of(text_))));
    }
    return {{constant(value, argument_.type)}};
  }

 private:
  [[noreturn]] void refuse(std::string message, std::optional<Edit> edit = std::nullopt) const {
    throw Fault{argument_.defaultRange, std::move(message), std::move(edit)};
  }

  Edit withType(std::string type) const { return {argument_.typeRange, std::move(type)}; }

  Edit asOptional() const {
    return {argument_.whole, fmt::format("{}{} {}=None", argument_.typeRange.of(text_),
                                         argument_.type.is(kOptional) ? "" : "?", argument_.name)};
  }

  Default readList(std::span<const Token> value, bool isList) const {
    const Type& element = argument_.type.parts[0];
    const Type kind = erased(element);
    const Form first = value.front().form;
    if (!isOneOf(kind.name, {"int", "float", "complex", "bool"}))
      refuse("only a list of numbers or booleans can have a default", asOptional());
    if (first == Form::None) refuse("only an optional list can default to None", asOptional());
    if (!isList && (!argument_.size || *argument_.size < 0 || first <= Form::Class)) {
      refuse("the default of a list stands in brackets",
             Edit{argument_.defaultRange, fmt::format("[{}]", argument_.defaultRange.of(text_))});
    }
    Default list;
    if (!isList) list.items = {constant(value, element)};
    for (size_t i = 1; first == Form::OpenSquare && i < value.size();) {
      const size_t length = value[i].form == Form::Minus ? 2 : 1;
      list.items.push_back(constant(value.subspan(i, length), element));
      i += length + 1;
    }
    list.length = isList ? list.items.size() : *argument_.size;
    list.items.resize(std::min(list.items.size(), *list.length));
    const Constant model = kind.is("int")     ? Constant(int64_t())
                           : kind.is("float") ? Constant(0.0)
                           : kind.is("bool")  ? Constant(false)
                                              : Constant(std::complex<double>());
    if (std::ranges::any_of(list.items, [&](const Constant& item) { return item.index() != model.index(); }))
      refuse(fmt::format("this is not a list of {}", describe(element)));
    if (!list.items.empty() && std::ranges::count(list.items, list.items[0]) == std::ssize(list.items))
      list.items.resize(1);
    return list;
  }

  Constant constant(std::span<const Token> tokens, const Type& type) const {
    const Range range = tokens.front().range.through(tokens.back().range);
    const std::string_view last = tokens.back().range.of(text_);
    switch (tokens.back().form) {
      case Form::None:
        return {};
      case Form::Boolean:
        return last == "True";
      case Form::String:
        if (std::optional<std::string> value = stringValue(last)) return std::move(*value);
        throw Fault{range, R"(a string of a schema has only the escapes \\ \' \" \a \b \f \n \t \v and \ooo)"};
      case Form::Number:
        return number(fmt::format("{}{}", tokens.size() > 1 ? "-" : "", last), type, range);
      default:
        if (const std::optional<int64_t> value = valueOfWord(last, type)) return *value;
        throw Fault{range, fmt::format("{} is not a value that a schema knows", last), respelled(last, type, range)};
    }
  }

  static std::optional<Edit> respelled(std::string_view word, const Type& type, Range range) {
    if (withoutOptional(type).is("str")) return Edit{range, fmt::format("'{}'", word)};
    if (isOneOf(word, {"nullptr", "nullopt", "NULL", "null"})) return Edit{range, "None"};
    const std::string_view meant = closestWord(word, {"True", "False", "None", "Mean", "strided", "contiguous_format"});
    return meant.empty() ? std::nullopt : std::optional(Edit{range, std::string(meant)});
  }

  // PyTorch drops the last character of a complex default, whether or not it is the `j`.
  static Constant number(const std::string& text, const Type& type, Range range) {
    if (type.is("complex") || text.ends_with('j')) {
      if (const std::optional<double> part = leadingFloat(text.substr(0, text.size() - 1)))
        return std::complex<double>(0, *part);
      if (!text.ends_with('j')) throw Fault{range, "a complex default is an imaginary number, such as 1j"};
    } else if (type.is("float") || text.find_first_of(".e") != std::string::npos) {
      if (const std::optional<double> value = leadingFloat(text)) return *value;
    } else if (const std::optional<int64_t> value = leadingInteger(text)) {
      return *value;
    }
    throw Fault{range, "this number is out of range"};
  }

  const Parameter& argument_;
  std::string_view text_;
};

}  // namespace

void readDefault(Parameter& argument, std::span<const Token> value, std::string_view text, std::vector<Fault>& faults) {
  argument.defaultRange = value.front().range.through(value.back().range);
  try {
    argument.defaultValue = DefaultReader(argument, text).read(value);
  } catch (Fault& fault) {
    faults.push_back(std::move(fault));
  }
}

std::optional<int64_t> leadingInteger(std::string_view number) {
  int64_t value = 0;
  const std::errc error = std::from_chars(number.data(), number.data() + number.size(), value).ec;
  return error == std::errc() ? std::optional(value) : std::nullopt;
}

std::optional<Kind> kindOfScalarType(int64_t number) {
  if (number < 0 || number >= std::ssize(kScalarTypes)) return std::nullopt;
  const auto rows = kindTable();
  const auto row = std::ranges::find(rows, split(kScalarTypes[number], ' ').front(), &KindInfo::torch);
  return row != rows.end() ? std::optional(row->kind) : std::nullopt;
}

}  // namespace opc::interop::torch
