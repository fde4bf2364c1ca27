#include "frontend/const_group.h"

#include <fmt/format.h>

#include "diagnostics/codes/syntax.h"
#include "diagnostics/spelling.h"

namespace opc::syntax {

void ConstGroup::add(const ConstLine& line, Span doc) {
  const bool repeats = iota_ > 0 && !line.type && line.values.empty();
  if (!repeats) {
    type_ = line.type;
    values_ = line.values;
    invalid_ = {};
    reported_ = false;
  }
  if (!reported_) checkCounts(line.names, repeats);
  declare(line.names, repeats, doc);
}

void ConstGroup::addBroken(const std::vector<Identifier>& names, ExprId invalid, Span doc) {
  type_ = {};
  values_.clear();
  invalid_ = invalid;
  reported_ = true;
  declare(names, false, doc);
}

void ConstGroup::checkCounts(const std::vector<Identifier>& names, bool repeats) {
  if (names.size() == values_.size()) return;
  reported_ = !repeats;
  const std::string counts = fmt::format("{} and {}", counted(names.size(), "name"), counted(values_.size(), "value"));
  const bool missing = names.size() > values_.size();
  Diagnostic& diagnostic = missing
                               ? errors_.report(names[values_.size()].span, code::kMissingInit,
                                                fmt::format("constant `{}` has no value", names[values_.size()].text))
                               : errors_.report(repeats ? names.back().span : file_.spanOf(values_[names.size()]),
                                                code::kExtraInit, "more values than constants");
  if (repeats) {
    diagnostic.related(file_.spanOf(values_.front()).through(file_.spanOf(values_.back())), "the line repeats this");
  }
  if (!values_.empty()) {
    diagnostic.label(counts);
  } else if (iota_ > 0) {
    diagnostic.help("a line repeats the values above it only if it has no type");
  }
}

void ConstGroup::declare(const std::vector<Identifier>& names, bool repeats, Span doc) {
  for (size_t i = 0; i < names.size(); ++i) {
    file_.consts.push_back({names[i], type_, i < values_.size() ? values_[i] : invalid_, iota_, repeats, doc});
  }
  ++iota_;
}

}  // namespace opc::syntax
