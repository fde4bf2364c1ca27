#include "tensors/tensor_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "consteval/print.h"
#include "diagnostics/json.h"

namespace opc::tensors {
namespace {

constexpr size_t kMostShown = 1000;
constexpr int64_t kEdge = 3;
constexpr size_t kLineWidth = 100;

// The shortest decimal that gives the number back.
std::string floatText(uint64_t bits, Kind kind) {
  const FloatFormat& format = info(kind).format;
  const bool negative = (bits & format.signBit()) != 0;
  if (!is(kind, kNarrow)) {  // much faster
    const std::string text = kind == Kind::Float32
                                 ? fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(bits)))
                                 : fmt::format("{}", std::bit_cast<double>(bits));
    return text == "-nan" ? "nan" : text;
  }
  if (const auto value = constant::decode({bits}, kind, hostTarget())) {
    return value->isZero() && negative ? "-0" : constant::shortestText(*value, kind);
  }
  if (!format.isInfinite(bits)) return "nan";
  return negative ? "-inf" : "inf";
}

std::string integerText(uint64_t bits, Kind kind) {
  if (is(kind, kBoolean)) return bits != 0 ? "true" : "false";
  const int unused = 64 - info(kind).bits;
  if (is(storedKind(kind), kUnsigned)) return std::to_string(bits << unused >> unused);
  return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
}

std::string elementText(const NativeTensor& tensor, size_t position) {
  if (is(tensor.kind, kString)) return stringLiteral(tensor.strings[position]);
  const constant::Bits bits = bitsAt(tensor, position);
  if (is(tensor.kind, kFloat)) return floatText(bits.real, tensor.kind);
  if (!is(tensor.kind, kComplex)) return integerText(bits.real, tensor.kind);
  const std::string imag = floatText(bits.imag, partOf(tensor.kind));
  return fmt::format("{}{}{}i", floatText(bits.real, partOf(tensor.kind)), imag.starts_with('-') ? "" : "+", imag);
}

std::string floatJson(uint64_t bits, Kind kind) {
  const std::string text = floatText(bits, kind);
  if (text.ends_with("inf") || text == "nan") return jsonString(text);
  return text == "-0" ? "-0.0" : text;
}

std::string elementJson(const NativeTensor& tensor, size_t position) {
  if (is(tensor.kind, kString)) return jsonString(tensor.strings[position]);
  const constant::Bits bits = bitsAt(tensor, position);
  if (is(tensor.kind, kFloat)) return floatJson(bits.real, tensor.kind);
  if (!is(tensor.kind, kComplex)) return integerText(bits.real, tensor.kind);
  return fmt::format("[{},{}]", floatJson(bits.real, partOf(tensor.kind)), floatJson(bits.imag, partOf(tensor.kind)));
}

// Lays the elements out as NumPy does. The first pass only finds the widest.
class Layout {
 public:
  explicit Layout(const NativeTensor& tensor) : tensor_(tensor), summarised_(elementCount(tensor) > kMostShown) {}

  std::string text(size_t column) {
    for (int pass = tensor_.shape.size() > 1 ? 0 : 1; pass < 2; ++pass) {
      text_.clear();
      column_ = column;
      shown_ = 0;
      write(0, 0);
      width_ = widest_;
    }
    return text_;
  }

 private:
  void put(std::string_view piece) {
    text_ += piece;
    column_ += piece.size();
  }

  void separate(size_t dimension, size_t indent, size_t next) {
    const size_t inner = tensor_.shape.size() - 1 - dimension;
    if (inner == 0 && column_ + next + 3 <= kLineWidth) return put(", ");
    text_ += inner > 1 ? ",\n\n" : ",\n";
    text_.append(column_ = indent, ' ');
  }

  void write(size_t dimension, size_t first) {
    if (dimension == tensor_.shape.size()) {
      const std::string element = elementText(tensor_, first);
      widest_ = std::max(widest_, element.size());
      ++shown_;
      return put(fmt::format("{:>{}}", element, width_));
    }
    const int64_t size = tensor_.shape[dimension];
    put("[");
    const size_t indent = column_;
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) separate(dimension, indent, widest_);
      // Many short dimensions have nothing but edges, so there is a limit to the whole too.
      const bool enough = summarised_ && shown_ >= 2 * kMostShown;
      if (enough || (summarised_ && i == kEdge && size > 2 * kEdge)) {
        put("...");
        i = enough ? size : size - kEdge - 1;
      } else {
        write(dimension + 1, first * static_cast<size_t>(size) + static_cast<size_t>(i));
      }
    }
    put("]");
  }

  const NativeTensor& tensor_;
  bool summarised_;
  std::string text_;
  size_t column_ = 0;
  size_t shown_ = 0;
  size_t width_ = 0;
  size_t widest_ = 0;
};

}  // namespace

std::string tensorText(std::string_view name, const NativeTensor& tensor) {
  const std::string head = fmt::format("{} {}[{}] =", name, opc::name(tensor.kind), fmt::join(tensor.shape, ", "));
  if (elementCount(tensor) == 0) return head + " []\n";
  const bool oneLine = tensor.shape.size() < 2;
  return fmt::format("{}{}{}\n", head, oneLine ? ' ' : '\n', Layout(tensor).text(oneLine ? head.size() + 1 : 0));
}

std::string tensorJson(std::string_view name, const NativeTensor& tensor, std::string_view file) {
  std::string json = fmt::format(R"({{"name":{},"type":"{}","shape":[{}],)", jsonString(name), opc::name(tensor.kind),
                                 fmt::join(tensor.shape, ","));
  if (!file.empty()) return fmt::format(R"({}"file":{}}})", json, jsonString(file));
  json += R"("values":[)";
  for (size_t i = 0, count = elementCount(tensor); i < count; ++i)
    json.append(i > 0 ? "," : "") += elementJson(tensor, i);
  return json + "]}";
}

}  // namespace opc::tensors
