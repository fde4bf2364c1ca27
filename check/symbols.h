// What the checker knows about the declarations of a file.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "check/checker.h"
#include "frontend/syntax.h"

namespace opc::check {

template <class T>
using ByName = boost::unordered_flat_map<std::string_view, T, std::hash<std::string_view>>;

// Something that can reach a result unchanged.
struct Leaf {
  Form form;                // Constant, Input or Attribute
  uint32_t number = 0;      // of the input or attribute
  constant::Value exact{};  // of the constant
  Span span{};
  bool inCallee = false;
};

// A place where a value must fit a kind.
struct Sink {
  Kind kind;
  Span span;
  std::string role;             // "the output y"
  bool throughExtremes = true;  // whether an operand of min, max or clamp counts as arriving
};

// A bit for each input.
using InputSet = uint64_t;

// An expression that has no derivative, and depends on these float inputs.
struct Obstacle {
  InputSet inputs;
  Span span;
  std::string what;
  Span call{};  // if it is in a callee
};

struct Callable;

// An instance, with what callers must know of its body.
struct Instantiation : Instance {
  const Callable* owner = nullptr;
  size_t operations = 0;                     // after inlining
  std::vector<std::vector<Leaf>> passes;     // for each result
  std::vector<std::pair<Leaf, Sink>> sinks;  // that inputs and attributes reach
  std::vector<InputSet> sources;             // for each result, the inputs that it has a derivative by
  std::vector<Obstacle> obstacles;
  bool sizesReadInputs = false;
  bool readsLists = false;
  bool handlesStrings = false;  // then it can only be folded
};

struct Module;

// An op, or a func: that is, an op on scalars that applies element by element.
struct Callable {
  const Module* module = nullptr;
  const syntax::Func* func = nullptr;
  Signature signature;
  // By the kinds of the attributes, and which inputs are present.
  using Key = std::pair<std::vector<Kind>, std::vector<bool>>;
  std::map<Key, const Instantiation*> instances;
};

struct Symbol {
  enum class Of : uint8_t { Const, Type, Func, Op, Import };
  enum class State : uint8_t { Waiting, Visiting, Valid, Invalid };

  Of of;
  State state = State::Waiting;
  Kind kind = Kind::Invalid;  // of a const
  uint32_t index = 0;         // in the file's list of such declarations
  constant::Value value{};
};
using SymbolId = Id<Symbol>;

// A file, as checked for one word size.
struct Module {
  const syntax::File* file = nullptr;
  Store<Symbol> symbols;
  ByName<SymbolId> names;
  // Each of these has an entry for every declaration of its sort.
  std::vector<const Module*> imports;
  std::vector<TypeSet> sets;
  std::vector<Callable> funcs;
  std::vector<Callable> ops;
  std::deque<Instantiation> instantiations;
  std::set<std::string_view> gradientOps;  // the names in `@grad(Other)`
  bool incomplete = false;                 // a syntax error or a failed import may hide names
  Package package;

  SymbolId find(std::string_view name) const {
    const auto found = names.find(name);
    return found == names.end() ? SymbolId{} : found->second;
  }
  syntax::Identifier nameOf(const Symbol& symbol) const;
};

// The outcome of a func on constants.
struct Folded {
  std::optional<Constant> result;  // none if there is an error, or if it is known only at run time
  std::optional<Diagnostic> problem;
  size_t operations = 0;
};

// What all declarations share while they are checked for one word size.
struct Run {
  const Sources* sources = nullptr;
  const Target* target = nullptr;
  bool keepBodies = true;
  bool stopped = false;       // by a limit
  int suggestionsLeft = 100;  // each costs a look at every name
  Diagnostics diagnostics;
  std::set<std::pair<Span, Severity>> reported;
  std::unordered_map<std::string, Folded> folded;
};

}  // namespace opc::check
