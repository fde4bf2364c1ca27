// The text of one generated function, and the names in it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace opc::backend {

class Listing {
 public:
  explicit Listing(std::string_view sourceName) : sourceName_(sourceName) {}
  // One without the author's names and lines, so that two functions that do the same have the same text.
  Listing() : anonymous_(true) {}

  void line(std::string_view text);
  // `text` ends in {, and names declared from here on last until `close`.
  void open(std::string_view text);
  void close(std::string_view text = "}");
  // Says which source line the next statements come from, if that is news.
  void cite(uint32_t sourceLine);

  // A variable for an author's name. It ends in _, as no keyword, macro or name of the runtime does.
  std::string declare(std::string_view name);
  // The same, for the head of the block that is opened next.
  std::string declareAhead(std::string_view name);
  // A variable for a value that has no name.
  std::string declareTemporary();

  // Defines `static const <type> name[] = <items>` at the top of the function, once for each `identity`, and gives the
  // name.
  const std::string& defineTable(const void* identity, std::string_view type,
                                 const std::function<std::string()>& items);

  std::string take() { return std::move(text_); }

 private:
  struct Declared {
    std::string stem;
    std::string name;
    uint32_t number;
  };

  std::string_view sourceName_;
  bool anonymous_ = false;
  std::string text_;
  uint32_t citedLine_ = 0;
  uint32_t temporaries_ = 0;
  std::unordered_set<std::string> visible_;
  std::unordered_map<std::string, uint32_t> lastNumber_;
  std::vector<Declared> declared_;
  std::vector<size_t> blockStarts_;
  size_t ahead_ = 0;
  size_t top_ = 0;  // where the next table goes in `text_`
  std::unordered_map<const void*, std::string> tables_;
};

}  // namespace opc::backend
