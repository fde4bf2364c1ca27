#include "check/operand.h"
#include "check/prelude.h"
#include "consteval/fold.h"

namespace opc::check {
namespace {

using Universe = ByName<Operand>;

Universe makeUniverse() {
  Universe names;
  const auto addKind = [&](std::string_view name) {
    if (const auto kind = findKind(name)) names[name] = Operand::ofType({}, *kind);
  };
  for (const KindInfo& row : kindTable()) addKind(row.name);
  addKind("byte");
  addKind("rune");
  // `any`, `min` and `max` name reductions too, which a call tells from the arguments.
  for (const ReductionInfo& row : reductionTable()) {
    names[row.spelling] = {.mode = Mode::Function, .entity = row.reduction};
  }
  for (const NamedTypeSet& set : predeclaredSets()) names[set.name] = {.mode = Mode::Set, .entity = &set.kinds};
  for (const OperatorInfo& row : operatorTable()) {
    if (row.notation == Notation::Builtin) names[row.spelling] = {.mode = Mode::Function, .entity = row.op};
  }
  names["select"] = {.mode = Mode::Function, .entity = Special::Select};
  names["len"] = {.mode = Mode::Function, .entity = Special::Len};
  names["bitcast"] = {.mode = Mode::Function, .entity = Special::Bitcast};
  names["wide"] = {.mode = Mode::Function, .entity = Special::Wide};
  names["concat"] = {.mode = Mode::Function, .entity = Shaping::Concat};
  names["stack"] = {.mode = Mode::Function, .entity = Shaping::Stack};
  names["split"] = {.mode = Mode::Function, .entity = Shaping::Split};
  names["reshape"] = {.mode = Mode::Function, .entity = Shaping::Reshape};
  names["transpose"] = {.mode = Mode::Function, .entity = Shaping::Transpose};
  names["dot"] = {.mode = Mode::Function, .entity = Shaping::Dot};
  names["cumsum"] = {.mode = Mode::Function, .entity = RowFunction::CumSum};
  names["cumprod"] = {.mode = Mode::Function, .entity = RowFunction::CumProd};
  names["cummax"] = {.mode = Mode::Function, .entity = RowFunction::CumMax};
  names["cummin"] = {.mode = Mode::Function, .entity = RowFunction::CumMin};
  names["sort"] = {.mode = Mode::Function, .entity = RowFunction::Sort};
  names["argsort"] = {.mode = Mode::Function, .entity = RowFunction::ArgSort};
  names["topk"] = {.mode = Mode::Function, .entity = RowFunction::TopK};
  names["true"] = Operand::ofConstant({}, Kind::UntypedBool, constant::Value::boolean(true));
  names["false"] = Operand::ofConstant({}, Kind::UntypedBool, constant::Value::boolean(false));
  names["pi"] = Operand::ofConstant({}, Kind::UntypedFloat, constant::pi());
  names["nil"] = {.mode = Mode::Nil, .kind = Kind::UntypedNil};
  return names;
}

const Universe& universe() {
  static const Universe kUniverse = makeUniverse();
  return kUniverse;
}

}  // namespace

const Operand* findPredeclared(std::string_view name) {
  const auto found = universe().find(name);
  return found == universe().end() ? nullptr : &found->second;
}

std::vector<std::string_view> predeclaredNames() {
  std::set<std::string_view> names = {"iota", "inf", "nan", "batch_index"};
  for (const auto& entry : universe()) names.insert(entry.first);
  for (const PreludeEntry& entry : preludeEntries()) names.insert(entry.name);
  std::erase_if(names, isInternal);
  return {names.begin(), names.end()};
}

}  // namespace opc::check
