// What the checker knows about the declarations of a file.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "check/checker.h"
#include "frontend/syntax.h"
#include "signature/members.h"

namespace opc::check {

template <class T>
using ByName = boost::unordered_flat_map<std::string_view, T>;

// Something that can reach a result unchanged.
struct Leaf {
  TermForm form;            // Constant, Input, Attribute, or Result for all that one of the `sharedPasses` holds
  uint32_t number = 0;      // of the input, the attribute or the list; a constant's says if it is special
  constant::Value exact{};  // of the constant; an infinity has its sign here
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
struct Instantiation : Graph {
  const Callable* owner = nullptr;
  size_t operations = 0;                        // after inlining
  std::vector<std::vector<Leaf>> passes;        // for each result
  std::vector<std::vector<Leaf>> sharedPasses;  // long lists that several results include; each only earlier ones
  std::vector<std::pair<Leaf, Sink>> sinks;     // that inputs and attributes reach
  std::vector<InputSet> sources;                // for each result, the inputs that it has a derivative by
  std::vector<Obstacle> obstacles;
  bool sizesReadInputs = false;
  bool readsLists = false;
  bool hostComputes = false;  // it has a term that is kByHost
  bool acrossBatch = false;   // as in Signature
  bool hasTotals = false;
  bool hasArrays = false;            // then no size can call it
  bool hasLoops = false;             // likewise
  bool hasRows = false;              // it scans or sorts
  bool handlesStrings = false;       // then it can only be folded
  bool namesTypeParameters = false;  // its body does, or that of a func that it calls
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
  AttributeIndex attributes;

  size_t numberOf(std::string_view attribute) const { return attributes.find(attribute) - signature.attributes.data(); }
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

// Hashes and compares symbols by their names. A table of bare ids is small enough to stay in the cache.
struct SymbolNames {
  using is_transparent = void;
  const Module* module;

  size_t operator()(auto key) const { return hash(text(key)); }
  bool operator()(auto a, auto b) const { return text(a) == text(b); }
  static std::string_view text(std::string_view name) { return name; }
  std::string_view text(SymbolId id) const;
  static size_t hash(std::string_view name);
};

// A file, as checked for one word size.
struct Module {
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const syntax::File* file = nullptr;
  Store<Symbol> symbols;
  boost::unordered_flat_set<SymbolId, SymbolNames, SymbolNames> names{0, SymbolNames{this}, SymbolNames{this}};
  // Each of these has an entry for every declaration of its sort.
  std::vector<const Module*> imports;
  std::vector<TypeSet> sets;
  std::vector<Callable> funcs;
  std::vector<Callable> ops;
  std::deque<Instantiation> instantiations;
  std::set<std::string_view> gradientOps;  // the names in `@grad(Other)`
  bool incomplete = false;                 // a syntax error or a failed import may hide names
  bool inPrelude = false;
  Package package;

  SymbolId find(std::string_view name) const;
  syntax::Identifier nameOf(const Symbol& symbol) const;
};

// The outcome of a func on constants.
struct Folded {
  std::optional<Constant> result;  // none if there is an error, or if it is known only at run time
  std::optional<Diagnostic> problem;
  size_t operations = 0;
};

class DivisionComments;
class Prelude;

// What all declarations share while they are checked for one word size.
struct Run {
  const Sources* sources = nullptr;
  const Target* target = nullptr;
  bool keepBodies = true;
  bool stopped = false;       // by a limit
  int suggestionsLeft = 100;  // each costs a look at every name
  Diagnostics diagnostics;
  size_t findings = 0;  // with those that repeat a diagnostic
  std::set<std::pair<Span, Severity>> reported;
  std::unordered_map<std::string, Folded> folded;
  Prelude* prelude = nullptr;
  Record* record = nullptr;                      // if one is wanted
  DivisionComments* divisionComments = nullptr;  // of the file whose declarations are being checked
};

}  // namespace opc::check
