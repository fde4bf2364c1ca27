// The base protocol: each message is a header that gives a length, an empty line, and that many bytes.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace opc::lsp {

// After this nothing tells where the next message starts.
struct FramingError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class MessageReader {
 public:
  void append(std::string_view bytes);
  // The content of the next message, if all of it has come. It is valid until `append`. Throws FramingError.
  std::optional<std::string_view> next();
  bool isWithinMessage() const { return length_ || taken_ < buffer_.size(); }

 private:
  std::string buffer_;
  size_t taken_ = 0;
  std::optional<size_t> length_;  // of the content at `taken_`, once its header is read
};

std::string framed(std::string_view content);

}  // namespace opc::lsp
