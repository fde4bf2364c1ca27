#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <span>

#include "check/checker.h"
#include "consteval/array.h"
#include "consteval/budget.h"
#include "consteval/print.h"
#include "driver/commands.h"
#include "driver/constant_text.h"
#include "driver/eval_table.h"
#include "support/files.h"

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

std::string jsonOf(const Constant& constant, const EvalOptions& options, const Target& target) {
  Json json;
  json["name"] = constant.name;
  json["type"] = name(constant.kind);
  if (const constant::Array* array = asArray(constant.value)) {
    for (const constant::Array::Size size : array->shape) json["shape"].push_back(size.count);
    for (const constant::Value& each : array->elements) json["elements"].push_back(exactText(each, constant.kind));
  } else {
    json["value"] = constant::exactText(constant.value, constant.kind);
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
  FileId scope;
  if (!options.file.empty()) {
    const auto [file, package] = session.checkFile(options.file);
    if (package == nullptr) return;
    if (!options.expression) return show(session, package->constants, options);
    scope = file;
  }
  const FileId expression = session.sources.add("<expression>", *options.expression);
  if (std::optional<Constant> result = session.checker().evaluate(expression, scope)) {
    result->name = *options.expression;
    show(session, {&*result, 1}, options);
  }
}

}  // namespace opc::driver
