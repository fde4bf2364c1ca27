#include <algorithm>
#include <unordered_set>

#include "diagnostics/codes/compat.h"
#include "interop/compat/change.h"

namespace opc::interop {
namespace {

// Tensors of one type in a row, as an old caller sees them.
struct Run {
  const Argument* argument;
  std::string type;
  int64_t count = 1;
};

std::string elementText(const Argument& argument, const Change& change) {
  if (argument.typeAttr.empty()) return std::string(name(argument.kind));
  if (const AttrValue* value = change.addedDefault(argument.typeAttr)) {
    const Kind kind = std::get<Kind>(value->value);
    return std::string(name(argument.widened ? wide(kind) : kind));
  }
  return argument.widened ? fmt::format("wide({})", argument.typeAttr) : argument.typeAttr;
}

// Attributes that were added stand for their defaults; the others are compared by name.
std::vector<Run> flatten(const std::vector<Argument>& arguments, const Change& change) {
  std::vector<Run> runs;
  for (const Argument& argument : arguments) {
    const AttrValue* type = change.addedDefault(argument.typeAttr);
    if (const auto* kinds = type != nullptr ? std::get_if<AttrValue::List>(&type->value) : nullptr) {
      for (const AttrValue& kind : *kinds) runs.push_back({&argument, describe(kind, {AttrClass::Type})});
    } else if (const AttrValue* length = change.addedDefault(argument.lengthAttr)) {
      const int64_t count = std::get<int64_t>(length->value);
      if (count > 0) runs.push_back({&argument, elementText(argument, change), count});
    } else {
      const std::string prefix = argument.lengthAttr.empty() ? "" : fmt::format("[{}]", argument.lengthAttr);
      runs.push_back({&argument, prefix + elementText(argument, change)});
    }
  }
  return runs;
}

class ArgumentComparer {
 public:
  ArgumentComparer(const Change& change, Side side)
      : change_(change), input_(side == Side::Input), role_(input_ ? "input" : "output") {}

  bool compare(std::vector<ArgumentPair>& pairs) const {
    std::vector<Run> runs = flatten(input_ ? change_.newer.inputs : change_.newer.outputs, change_);
    auto now = runs.begin();
    for (const Run& before : flatten(input_ ? change_.older.inputs : change_.older.outputs, change_)) {
      if (now == runs.end()) {
        fail(change_.newer.span, before.argument->span,
             fmt::format("the {} {} was removed", role_, before.argument->name));
        return false;
      }
      if (!matches(before, *now)) return false;
      pairs.push_back({before.argument, now->argument});
      if (--now->count == 0) ++now;
    }
    if (!checkAdded({now, runs.end()})) return false;
    for (const ArgumentPair& pair : pairs) compareModifiers(*pair.older, *pair.newer);
    if (input_) findSwaps(pairs);
    return true;
  }

 private:
  Diagnostic& fail(Span now, Span before, std::string_view message) const {
    return change_.report(code::kArgumentChanged, now, before, message);
  }

  void noteNewCallers(const Argument& now, std::string_view what) const {
    change_.report(
        code::kNeedsNewVersion, now.span, {},
        fmt::format("the {} {} {}: graphs that rely on this will not load in the old version", role_, now.name, what));
  }

  bool matches(const Run& before, const Run& now) const {
    const Argument& older = *before.argument;
    const Argument& newer = *now.argument;
    if (before.type == now.type && (input_ || older.name == newer.name)) return true;
    if (older.name == newer.name) {
      fail(newer.span, older.span,
           fmt::format("the {} {} changed from {} to {}", role_, newer.name, before.type, now.type));
    } else {
      fail(newer.span, older.span,
           fmt::format("the {} `{} {}` stands where `{} {}` stood", role_, newer.name, now.type, older.name,
                       before.type));
    }
    return false;
  }

  bool checkAdded(std::span<const Run> added) const {
    for (const Run& run : added) {
      if (!run.argument->optional) {
        fail(run.argument->span, {},
             fmt::format("the {} {} adds a tensor that old callers lack", role_, run.argument->name));
        return false;
      }
      noteNewCallers(*run.argument, "is new");
    }
    return true;
  }

  // In TensorFlow a reference can stand for a value. But an op with shapes promises its update in place.
  void compareModifiers(const Argument& older, const Argument& newer) const {
    if (older.ref != newer.ref) {
      const std::string_view what = newer.ref ? "became a ref" : "is no longer a ref";
      if (newer.ref == input_ || (input_ && older.shape)) {
        fail(newer.span, older.span, fmt::format("the {} {} {}", role_, newer.name, what));
      } else {
        noteNewCallers(newer, what);
      }
    }
    if (older.optional && !newer.optional) {
      fail(newer.span, older.span, fmt::format("the input {} is no longer optional", newer.name));
    } else if (newer.optional && !older.optional) {
      noteNewCallers(newer, "became optional");
    }
  }

  // An input may be renamed, and a list may take over the places of several. But an old name must not move, whether to
  // another's place or among the optional inputs at the end.
  void findSwaps(std::span<const ArgumentPair> pairs) const {
    std::unordered_set<std::string_view> oldNames;
    std::unordered_set<std::string_view> stayed;
    std::unordered_set<std::string_view> optionalNow;
    for (const ArgumentPair& pair : pairs) {
      oldNames.insert(pair.older->name);
      if (pair.older->name == pair.newer->name) stayed.insert(pair.older->name);
    }
    for (const Argument& input : change_.newer.inputs) {
      if (input.optional) optionalNow.insert(input.name);
    }
    const auto moved = std::ranges::find_if(pairs, [&](const ArgumentPair& pair) {
      const bool cameHere = oldNames.contains(pair.newer->name) && !stayed.contains(pair.newer->name);
      return cameHere || (optionalNow.contains(pair.older->name) && !stayed.contains(pair.older->name));
    });
    if (moved == pairs.end()) return;
    change_
        .report(code::kInputsSwapped, moved->newer->span, moved->older->span,
                fmt::format("the input {} stands where {} stood", moved->newer->name, moved->older->name))
        .note("callers and saved graphs pass inputs by position, so they would silently pass the wrong tensors");
  }

  const Change& change_;
  bool input_;
  std::string_view role_;
};

}  // namespace

bool compareArguments(const Change& change, Side side, std::vector<ArgumentPair>& pairs) {
  return ArgumentComparer(change, side).compare(pairs);
}

}  // namespace opc::interop
