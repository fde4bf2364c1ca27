// What a compiler sees of generated sources: the files that one includes, without the parts that are left out.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/source_text.h"
#include "toolchain/cache.h"

namespace opc::toolchain {

// Of all that a file holds but its lines of comment, which cite lines of the user's source.
CacheKey codeOf(const SourceText& file);
CacheKey codeOf(std::span<const SourceText> files);

struct Seen {
  CacheKey code;   // it changes when anything does that the compiler makes code of
  CacheKey whole;  // it also changes when that moves to other lines
  std::set<const SourceText*> files;
  size_t bytesOfParts = 0;
};

class Contents {
 public:
  // They must outlive this.
  explicit Contents(std::span<const SourceText> files);

  // With no parts, all of them count. See backend/parts.h.
  Seen seenFrom(const std::string& source, std::span<const std::string> parts);

 private:
  struct Section {
    std::string_view part;  // empty outside them
    CacheKey code;
    size_t bytes = 0;
    std::vector<const SourceText*> includes;
  };
  struct Outline {
    CacheKey whole;
    std::vector<Section> sections;
  };

  const Outline& outlineOf(const SourceText& file);
  const SourceText* includedBy(const SourceText& file, std::string_view line) const;

  std::map<std::string, const SourceText*> files_;
  std::map<const SourceText*, Outline> outlines_;
};

}  // namespace opc::toolchain
