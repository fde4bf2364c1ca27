#include "tensors/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "runtime/abi.h"

namespace opc::tensors {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// The letter of a kind in a descriptor such as <f4. V is for the kinds that NumPy itself lacks.
char letterOf(Kind kind) {
  kind = storedKind(kind);
  if (is(kind, kSmall)) return 'V';
  if (is(kind, kBoolean)) return 'b';
  if (is(kind, kInteger)) return is(kind, kUnsigned) ? 'u' : 'i';
  if (is(kind, kComplex)) return 'c';
  return info(kind).dlpackCode == kDLFloat ? 'f' : 'V';
}

struct Header {
  std::string_view descriptor;
  bool fortranOrder = false;
  std::vector<int64_t> shape;
};

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    std::vector<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      keys.push_back(string());
      expect(":");
      entry(keys.back(), header);
      if (!accept(",") && !rest_.starts_with('}')) malformed();
    }
    std::ranges::sort(keys);
    skipBlanks();
    if (keys != std::vector<std::string_view>{"descr", "fortran_order", "shape"} || !rest_.empty()) malformed();
    return header;
  }

 private:
  [[noreturn]] static void malformed() { throw NpyError("has a malformed header"); }

  void entry(std::string_view key, Header& header) {
    if (key == "descr") {
      if (accept("[")) throw NpyError("holds a structured array: save each field on its own");
      header.descriptor = string();
    } else if (key == "fortran_order") {
      header.fortranOrder = accept("True");
      if (!header.fortranOrder) expect("False");
    } else {
      header.shape = shape();
    }
  }

  void skipBlanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skipBlanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed();
  }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<int64_t> shape() {
    std::vector<int64_t> sizes;
    expect("(");
    while (!accept(")")) {
      int64_t& size = sizes.emplace_back();
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) malformed();
      if (sizes.size() > OPC_MAX_RANK) throw NpyError(fmt::format("has more than {} dimensions", OPC_MAX_RANK));
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      accept("L");  // as Python 2 wrote it
      if (!accept(",") && !rest_.starts_with(')')) malformed();
    }
    return sizes;
  }

  std::string_view rest_;
};

uint32_t readNumber(std::string_view bytes, bool bigEndian) {
  uint32_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number = number << 8 | static_cast<unsigned char>(bytes[bigEndian ? i : bytes.size() - 1 - i]);
  }
  return number;
}

// The header's text, within `bytes`.
std::string_view findHeader(std::string_view bytes) {
  if (bytes.empty()) throw NpyError("is empty");
  if (bytes.starts_with("PK")) throw NpyError("is a .npz or other zip archive: save one array with numpy.save");
  if (bytes.starts_with('\x80')) throw NpyError("is a pickle: save the array with numpy.save");
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size())))
    throw NpyError("is not a .npy file: save it with numpy.save");
  const auto need = [&](uint64_t size) {
    if (bytes.size() < size) throw NpyError("is truncated, inside its header");
  };
  need(8);
  if (bytes[6] < 1 || bytes[6] > 3 || bytes[7] != 0) {
    throw NpyError(fmt::format("has the unknown format version {}.{}", uint8_t(bytes[6]), uint8_t(bytes[7])));
  }
  const size_t start = bytes[6] == 1 ? 10 : 12;
  need(start);
  const uint32_t size = readNumber(bytes.substr(8, start - 8), false);
  need(uint64_t{start} + size);
  return bytes.substr(start, size);
}

struct Element {
  char letter;
  size_t bytes;
  bool bigEndian;
  Kind kind;  // Invalid for V
};

Element parseDescriptor(std::string_view descriptor) {
  std::string_view rest = descriptor;
  const bool bigEndian = rest.starts_with('>') || (!rest.starts_with('<') && hostTarget().bigEndian);
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  if (rest.starts_with('O')) throw NpyError("holds pickled Python objects: save an array of numbers");
  uint32_t count = 0;
  const char* end = rest.data() + rest.size();
  if (rest.size() > 1 && std::from_chars(rest.data() + 1, end, count).ptr == end && count > 0) {
    const char letter = rest[0];
    if (letter == 'S' || letter == 'U')
      return {letter, count * size_t{letter == 'U' ? 4U : 1U}, bigEndian, Kind::String};
    if (letter == 'f' && count == 1) return {letter, 1, bigEndian, Kind::Float8E5M2};  // as ml_dtypes saves it
    for (const KindInfo& row : kindTable()) {
      if (row.numpy.empty() || letterOf(row.kind) != letter || elementBytes(row.kind) != count) continue;
      return {letter, count, bigEndian, letter == 'V' ? Kind::Invalid : row.kind};
    }
  }
  throw NpyError(fmt::format("has the dtype '{}', which no tensor can hold", descriptor.substr(0, 40)));
}

std::string inRowMajorOrder(const std::string& storage, const std::vector<int64_t>& shape, size_t bytes) {
  NativeTensor columns{.shape = shape};
  int64_t stride = 1;
  for (const int64_t size : shape) columns.strides.push_back(std::exchange(stride, stride * size));
  std::string rows;
  rows.reserve(storage.size());
  forEachPosition(columns, [&](size_t position) { rows.append(storage, position * bytes, bytes); });
  return rows;
}

// NumPy pads a string with zeros.
std::string decodeString(std::string_view bytes, const Element& element) {
  std::string text(element.letter == 'S' ? bytes : "");
  for (size_t at = 0; element.letter == 'U' && at < bytes.size(); at += 4) {
    try {
      utf8::append(readNumber(bytes.substr(at, 4), element.bigEndian), std::back_inserter(text));
    } catch (const utf8::exception&) {
      throw NpyError("holds a string that is not Unicode");
    }
  }
  return text.erase(text.find_last_not_of('\0') + 1);
}

size_t dataBytes(const std::vector<int64_t>& shape, size_t elementBytes) {
  auto bytes = static_cast<ptrdiff_t>(elementBytes);
  for (const int64_t size : shape) {
    if (size > 0 && __builtin_mul_overflow(bytes, size, &bytes)) throw NpyError("has a shape whose size overflows");
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<size_t>(bytes);
}

}  // namespace

bool NpyArray::canBe(Kind kind) const {
  if (unnamedBytes == 0) return kind == tensor.kind || storedKind(kind) == tensor.kind;
  return is(kind, kNarrow) && letterOf(kind) == 'V' && elementBytes(kind) == unnamedBytes;
}

NpyArray parseNpy(std::string bytes) {
  const std::string_view text = findHeader(bytes);
  const Header header = HeaderParser(text).parse();
  const Element element = parseDescriptor(header.descriptor);
  const size_t size = dataBytes(header.shape, element.bytes);
  bytes.erase(0, static_cast<size_t>(text.data() - bytes.data()) + text.size());
  if (bytes.size() < size)
    throw NpyError(fmt::format("is truncated: it has {} of {} bytes of data", bytes.size(), size));
  bytes.resize(size);  // like numpy.load, take the first of several arrays
  if (header.fortranOrder) bytes = inRowMajorOrder(bytes, header.shape, element.bytes);

  NpyArray array{{.kind = element.kind, .shape = header.shape}, element.kind == Kind::Invalid ? element.bytes : 0};
  if (element.kind == Kind::String) {
    for (size_t at = 0; at < size; at += element.bytes) {
      array.tensor.strings.push_back(decodeString(std::string_view(bytes).substr(at, element.bytes), element));
    }
    return array;
  }
  if (element.kind == Kind::Bool) std::ranges::replace_if(bytes, [](char byte) { return byte != 0; }, '\1');
  if (element.bigEndian != hostTarget().bigEndian) {
    swapBytes(bytes, element.kind == Kind::Invalid && element.bytes == 2 ? Kind::Uint16 : element.kind);
  }
  array.tensor.storage = std::move(bytes);
  return array;
}

std::string formatNpy(const NativeTensor& tensor) {
  const bool strings = is(tensor.kind, kString);
  size_t bytes = strings ? 1 : elementBytes(tensor.kind);
  for (const std::string& string : tensor.strings) bytes = std::max(bytes, string.size());
  const char order = hostTarget().bigEndian ? '>' : '<';
  std::string header = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   strings || bytes == 1 ? '|' : order, strings ? 'S' : letterOf(tensor.kind), bytes,
                                   fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';  // so that the data is aligned
  std::string file(kMagic);
  file += {'\1', '\0', static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  file += tensor.storage;
  for (const std::string& string : tensor.strings) file.append(string).append(bytes - string.size(), '\0');
  return file;
}

}  // namespace opc::tensors
