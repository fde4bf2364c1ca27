#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "support/id.h"

namespace opc {

struct SourceFile {
  std::string path;
  std::string text;  // the bytes as they were read, a byte order mark included
};
using FileId = Id<SourceFile>;

// The bytes [begin, end) of a file. The default span is nowhere.
struct Span {
  FileId file;
  uint32_t begin = 0;
  uint32_t end = 0;

  Span through(Span last) const { return {file, begin, last.end}; }
  friend constexpr auto operator<=>(const Span&, const Span&) = default;
};

// Owns the text of a run. Views of it stay valid as files are added.
class Sources {
 public:
  FileId add(std::string path, std::string text) {
    files_.push_back({std::move(path), std::move(text)});
    return {static_cast<uint32_t>(files_.size() - 1)};
  }
  const SourceFile& operator[](FileId id) const { return files_[id.index]; }
  std::string_view text(Span span) const {
    return std::string_view((*this)[span.file].text).substr(span.begin, span.end - span.begin);
  }
  uint32_t size() const { return static_cast<uint32_t>(files_.size()); }

 private:
  std::deque<SourceFile> files_;
};

}  // namespace opc
