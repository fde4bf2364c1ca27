#include "backend/cxx/listing.h"

#include <fmt/format.h>

#include <algorithm>

#include "backend/names.h"
#include "backend/quote.h"

namespace opc::backend {

void Listing::line(std::string_view text) {
  constexpr size_t kDeepest = 40;
  text_.append(2 * std::min(blockStarts_.size(), kDeepest), ' ');
  text_ += text;
  text_ += '\n';
}

void Listing::open(std::string_view text) {
  line(text);
  if (blockStarts_.empty()) top_ = text_.size();
  blockStarts_.push_back(declared_.size() - ahead_);
  ahead_ = 0;
}

void Listing::close(std::string_view text) {
  for (; declared_.size() > blockStarts_.back(); declared_.pop_back()) {
    visible_.erase(declared_.back().name);
    lastNumber_[declared_.back().stem] = declared_.back().number - 1;
  }
  blockStarts_.pop_back();
  line(text);
}

void Listing::cite(uint32_t sourceLine) {
  if (anonymous_ || sourceLine == 0 || sourceLine == citedLine_) return;
  citedLine_ = sourceLine;
  std::string comment = cppComment(fmt::format("{}:{}", sourceName_, sourceLine));
  comment.pop_back();
  line(comment);
}

std::string Listing::declare(std::string_view name) {
  std::string stem = anonymous_ ? "v" : asciiName(name);
  if (stem.starts_with('_')) stem.insert(0, "x");
  stem.erase(stem.find_last_not_of('_') + 1);
  uint32_t& number = lastNumber_[stem];
  std::string unique;
  do {
    unique = ++number == 1 ? stem + "_" : fmt::format("{}{}_", stem, number);
  } while (!visible_.insert(unique).second);
  declared_.push_back({std::move(stem), unique, number});
  return unique;
}

std::string Listing::declareAhead(std::string_view name) {
  ++ahead_;
  return declare(name);
}

const std::string& Listing::defineTable(const void* identity, std::string_view type,
                                        const std::function<std::string()>& items) {
  const auto [entry, fresh] = tables_.try_emplace(identity, fmt::format("table{}", tables_.size() + 1));
  if (fresh) {
    const std::string definition = fmt::format("  static const {} {}[] = {};\n", type, entry->second, items());
    text_.insert(top_, definition);
    top_ += definition.size();
  }
  return entry->second;
}

std::string Listing::declareTemporary() { return fmt::format("t{}", ++temporaries_); }

}  // namespace opc::backend
