// What `opc eval --table` shows: one number in every numeric kind.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "consteval/value.h"
#include "types/target.h"

namespace opc::driver {

struct TableRow {
  Kind kind;
  bool fits = false;
  std::string_view status;  // exact, rounded or underflow; if it does not fit, the reason
  // The rest is empty unless it fits. A complex kind has `re,im` in each.
  std::string value;   // exact
  std::string stored;  // the shortest decimal that gives the same bits
  std::string bits;
  std::string ulps;  // stored minus exact
};

struct KindTable {
  std::vector<TableRow> rows;
  // The kinds of least width that hold the number exactly on every target.
  std::vector<std::string_view> narrowestFloats;
  std::vector<std::string_view> narrowestIntegers;
};

KindTable tabulate(const constant::Value& number, const Target& target);
std::string tableText(const KindTable& table);

}  // namespace opc::driver
