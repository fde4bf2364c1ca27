#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "check/checker.h"
#include "consteval/array.h"
#include "consteval/budget.h"
#include "consteval/fit.h"
#include "consteval/print.h"
#include "diagnostics/load.h"
#include "driver/commands.h"
#include "driver/constant_text.h"
#include "driver/eval_table.h"
#include "support/files.h"
#include "support/mapped.h"

namespace opc::driver {
namespace {

using check::Constant;
using Json = nlohmann::ordered_json;

bool hasTable(const Constant& constant, const EvalOptions& options) {
  return options.table && is(constant.kind, kNumeric | kQuantized) && asArray(constant.value) == nullptr;
}

std::string textOf(const Constant& constant, const EvalOptions& options, const Target& target) {
  std::string text = options.expression ? "" : fmt::format("{} = ", constant.name);
  text += constantText(constant.value, constant.kind) + '\n';
  if (hasTable(constant, options)) text += tableText(tabulate(constant.value, target));
  return text;
}

Json jsonOf(const TableRow& row) {
  Json json{{"type", name(row.kind)}, {"fits", row.fits}, {"status", row.status}};
  if (row.fits) json.update({{"value", row.value}, {"stored", row.stored}, {"bits", row.bits}, {"ulps", row.ulps}});
  return json;
}

// The digits of an enclosure are cut off, so whoever rounded them could miss the nearest float.
std::string nearestText(const constant::Value& number, Kind kind, const Target& target) {
  const Kind wide = is(kind, kComplex) ? Kind::Complex128 : Kind::Float64;
  const auto fitted = constant::fit(number, wide, target);
  if (fitted) return constant::exactText(fitted->value, wide);
  return fitted.failure() == constant::Failure::Undecided ? "undecided" : "overflow";
}

std::string jsonOf(const Constant& constant, const EvalOptions& options, const Target& target) {
  Json json;
  json["name"] = constant.name;
  json["type"] = name(constant.kind);
  const constant::Array* array = asArray(constant.value);
  const auto values = array != nullptr ? std::span(array->elements) : std::span(&constant.value, 1);
  const auto texts = mapped<std::string>(values, [&](const auto& each) { return exactText(each, constant.kind); });
  if (array != nullptr) {
    json["shape"] = mapped<int64_t>(array->shape, &constant::Array::Size::count);
    json["elements"] = texts;
  } else {
    json["value"] = texts.front();
  }
  if (std::ranges::any_of(texts, [](const std::string& text) { return text.find('~') != std::string::npos; })) {
    for (const constant::Value& each : values) json["nearest"].push_back(nearestText(each, constant.kind, target));
  }
  if (hasTable(constant, options)) {
    const KindTable table = tabulate(constant.value, target);
    for (const TableRow& row : table.rows) json["table"].push_back(jsonOf(row));
    json["narrowest"] = {{"float", table.narrowestFloats}, {"integer", table.narrowestIntegers}};
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void show(Session& session, std::span<const Constant> constants, const EvalOptions& options) {
  const constant::SharedBudget budget;
  std::string all;
  if (session.options.format == Format::Text) {
    for (const Constant& constant : constants) all += textOf(constant, options, session.target());
    session.print(all);
  } else if (session.options.format == Format::Json) {
    for (const Constant& constant : constants) {
      all += all.empty() ? "" : ",";
      all += jsonOf(constant, options, session.target());
    }
    session.setField("constants", "[" + std::move(all) + "]");
  }
}

}  // namespace

void evalCommand(Session& session, const EvalOptions& options) {
  session.setField("constants", "[]");
  if (options.file.empty() && !options.expression) {
    throw EnvironmentError("`opc eval` needs an expression or -f FILE, as in: opc eval '1 << 100'");
  }
  const bool isPiped = options.expression == "-";
  if (isPiped && options.file == "-")
    throw EnvironmentError("standard input holds the expression or the file, not both");
  FileId scope;
  if (!options.file.empty()) {
    const auto [file, package] = session.checkFile(options.file);
    if (package == nullptr) return;
    if (!options.expression) return show(session, package->constants, options);
    scope = file;
  }
  const FileId expression = isPiped ? loadStandardInput(session.sources, session.diagnostics)
                                    : session.sources.add("<expression>", *options.expression);
  if (!expression) return;
  if (std::optional<Constant> result = session.checker().evaluate(expression, scope)) {
    result->name = *options.expression;
    show(session, {&*result, 1}, options);
  }
}

}  // namespace opc::driver
