#include "lsp/framing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "support/limits.h"

namespace opc::lsp {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Without blanks and quotes around it, and in lower case: as in HTTP, case does not count.
std::string plain(std::string_view text) {
  constexpr std::string_view kAround = " \t\"";
  text.remove_prefix(std::min(text.find_first_not_of(kAround), text.size()));
  std::string lower(text.substr(0, text.find_last_not_of(kAround) + 1));
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

size_t contentLength(const std::string& value) {
  if (value.empty() || value.find_first_not_of("0123456789") != kNowhere) {
    throw FramingError(fmt::format("Content-Length must be a number, not `{}`", value));
  }
  size_t length = 0;
  const std::errc error = std::from_chars(value.data(), value.data() + value.size(), length).ec;
  if (error != std::errc() || length > Limits::kMessageBytes) {
    throw FramingError(fmt::format("a message is larger than the limit of {} MiB", Limits::kMessageBytes >> 20));
  }
  return length;
}

void checkCharset(std::string_view contentType) {
  constexpr std::string_view kKey = "charset=";
  const size_t at = contentType.find(kKey);
  if (at == kNowhere) return;
  contentType.remove_prefix(at + kKey.size());
  const std::string charset = plain(contentType.substr(0, contentType.find(';')));
  if (charset != "utf-8" && charset != "utf8") throw FramingError(fmt::format("the charset {} is not UTF-8", charset));
}

// Takes a header from the start of `text` and returns the length that it gives, unless it is not complete yet.
std::optional<size_t> takeHeader(std::string_view& text) {
  std::optional<size_t> length;
  const std::string_view header = text.substr(0, Limits::kMessageHeaderBytes);
  for (size_t start = 0, end = 0; (end = header.find('\n', start)) != kNowhere; start = end + 1) {
    std::string_view line = header.substr(start, end - start);
    if (!line.ends_with('\r')) throw FramingError("the lines of a header must end in CR LF");
    line.remove_suffix(1);
    if (line.empty()) {
      if (!length) throw FramingError("a header lacks Content-Length");
      text.remove_prefix(end + 1);
      return length;
    }
    const size_t colon = line.find(':');
    if (colon == kNowhere) throw FramingError(fmt::format("expected `Name: value` in a header, found `{}`", line));
    const std::string name = plain(line.substr(0, colon));
    const std::string value = plain(line.substr(colon + 1));
    if (name == "content-type") checkCharset(value);
    if (name != "content-length") continue;
    if (length) throw FramingError("a header gives Content-Length twice");
    length = contentLength(value);
  }
  if (header.size() < Limits::kMessageHeaderBytes) return std::nullopt;
  throw FramingError(fmt::format("a header is longer than the limit of {} bytes", Limits::kMessageHeaderBytes));
}

}  // namespace

void MessageReader::append(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

std::optional<std::string_view> MessageReader::next() {
  std::string_view rest = std::string_view(buffer_).substr(taken_);
  if (!length_) length_ = takeHeader(rest);
  taken_ = buffer_.size() - rest.size();
  if (!length_ || rest.size() < *length_) return std::nullopt;
  taken_ += *length_;
  return rest.substr(0, *std::exchange(length_, std::nullopt));
}

std::string framed(std::string_view content) {
  return fmt::format("Content-Length: {}\r\n\r\n{}", content.size(), content);
}

}  // namespace opc::lsp
