// Gives expressions their meaning, for one choice of types: folds those that are constant, and adds the rest to a
// graph. A method that returns an invalid operand, no term or false has reported why. The definitions are grouped
// into files as the declarations are below.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_set>

#include "check/findings.h"
#include "check/graph_builder.h"
#include "check/scope.h"

namespace opc::check {

using syntax::ExprId;
class CallFolder;

// Where an expression stands.
enum class Place : uint8_t {
  Constant,  // Go's rules hold, and narrow floats are types like any other
  Func,
  Op,
};

class ExprChecker {
 public:
  ExprChecker(Run& run, const Module& module, const syntax::File& file, Findings& findings, Place place)
      : run(run), module(module), file(file), findings(findings), graph(*run.target), place(place) {}
  ExprChecker(Run& run, const Module& module, Findings& findings, Place place)
      : ExprChecker(run, module, *module.file, findings, place) {}

  Run& run;
  const Module& module;
  const syntax::File& file;
  Findings& findings;
  GraphBuilder graph;
  Scope scope;
  const Place place;
  std::optional<uint32_t> iota;
  const std::unordered_set<std::string_view>* unbound = nullptr;  // an op's names, where they cannot be used
  CallFolder* folder = nullptr;                                   // set inside a func that is being folded
  std::vector<std::pair<TermId, Sink>> sinks;
  std::map<TermId, std::map<Reduction, TermId>> sizeLists;  // each with its reductions so far
  // The conditions of the branches that the expression stands in, each with the value that leads to it.
  std::vector<std::pair<TermId, bool>> conditions;
  int openLoops = 0;  // how many `for`s are around what is being checked

  // expressions.cc
  Operand operand(ExprId expr);
  Operand value(ExprId expr);
  Operand asValue(Operand x);
  Operand valueOrList(ExprId expr) {
    Operand x = operand(expr);
    return x.mode == Mode::List ? x : asValue(std::move(x));
  }
  // A scalar.
  Operand constantValue(ExprId expr, std::string_view role);
  // A scalar boolean.
  Operand condition(ExprId expr);
  // The text of an `assert` or a `require`.
  std::optional<std::string> message(const syntax::Assertion& assertion);
  // Counts operations against the limit.
  bool spend(size_t operations, Span span);
  bool halted() const;
  int depth() const { return depth_; }
  Operand fail(Span span, Code code, std::string message);
  Operand fail(Span span, constant::Failure failure);
  // For a fault that was reported elsewhere.
  Operand failSilently();
  // The source in backquotes, or `otherwise` if that is long.
  std::string quoted(Span span, std::string_view otherwise = "this") const;
  // "`x`, of type float32"
  std::string describe(const Operand& x) const;

  // names.cc
  enum class Wanted : uint8_t { Value, Type, Callee };
  Operand resolve(ExprId expr, Wanted wanted);
  // Kind::Invalid after a fault.
  Kind type(ExprId expr);
  std::optional<TypeSet> typeSet(ExprId expr);

  // conversions.cc
  Operand widen(Operand x);
  // Gives x, which adapts, the type `kind`.
  Operand adapt(const Operand& x, Kind kind);
  // Sets a constant, an argument or a tensor of type `kind`, which `role` describes, to x.
  Operand assign(const Operand& x, Kind kind, std::string_view role);
  // As `assign`, but a narrow `kind` rounds any float. `owner` is where the target is named.
  Operand store(const Operand& x, Kind kind, const std::string& role, Span owner);
  bool unify(std::span<Operand> operands, Span span);
  // What adapts gets the type that it computes in, and what is carried wraps to its own.
  TermId term(const Operand& x);
  Operand fitConstant(const Operand& x, Kind kind, bool silently);
  TermId nonFinite(Kind kind, bool isNan, bool negative, Span span);
  // Reports an overflow or an underflow, if there is one.
  Diagnostic* checkRange(const constant::Value& value, Kind kind, Span span);
  // Reports a float kind that has no infinity.
  Diagnostic* checkInfinity(bool negative, Kind kind, Span span);
  Diagnostic* checkNan(Kind kind, Span span);

  // carry.cc
  // Whether x is a sum or a product of integers, or is made from one, and its term has more bits than its kind.
  bool isCarried(const Operand& x) const;
  // Gives x the kind of its term, if it is carried.
  Operand uncovered(Operand x) const;
  // If some operands are carried and the rest do not make them wrap, gives them all the kind that they are carried in,
  // and returns the one that they had. Otherwise it returns Kind::Invalid.
  Kind uncover(std::span<Operand> operands);
  // Makes an integer that was computed from such operands a carried one of `kind`, unless that is Kind::Invalid.
  static Operand cover(Operand x, Kind kind);
  // The elements of a sum or a product of `kind`, in the kind that it is carried in.
  TermId carriedFor(Reduction reduction, Kind kind, TermId elements, Span span);

  // arrays.cc
  TermId size(ExprId expr);
  bool checkSize(TermId size, Span span, std::string_view what);
  TermId indexValue(ExprId expr);
  // An index or a size, as an int64. It may be an array.
  Operand integer(ExprId expr);
  size_t rankOf(const Operand& x) const { return x.mode == Mode::Value ? graph.shapeOf(x.term).size() : 0; }
  // Declares a name of a builder or a generator, whose scope starts at `mark`.
  bool declareInClause(const syntax::Identifier& name, const Operand& x, size_t mark);
  // Decides the condition now or, if it cannot, when the op is called.
  bool require(TermId condition, std::string message, Span span);

  // size_lists.cc
  // The term if it is uniform, the same as one that the host computes, or else none. It reports nothing.
  TermId byHost(TermId id);
  Diagnostic& reportNotByHost(Span span, std::string message);
  // An int64 vector that the host can compute. It becomes one of `sizeLists`.
  TermId sizeList(ExprId expr, bool afterEach);
  // The same uniform term each time, so that `prod(S)` is the size of the run.
  TermId reduceSizes(Reduction reduction, TermId list, Span span);
  Operand sizeMember(const syntax::SizeMember& member);

  // filters.cc
  struct Filtered {
    Operand element;
    TermId filter;
    TermIds loops;  // Indexes with uniform extents
  };
  // Whether it is a builder with an `if`.
  bool filters(ExprId expr) const;
  std::optional<Filtered> filteredBuilder(ExprId expr);

  // broadcast.cc
  bool sameSize(TermId a, Span ownerOfA, TermId b, Span ownerOfB);
  // Whether x has the trailing sizes of `shape`, that of the thing at `owner`, once it has been stretched to them.
  bool fitsShape(Operand& x, std::span<const TermId> shape, Span owner);
  // The shape that the operands have together. Only `joinShapes` stretches them to it.
  std::optional<TermIds> commonShape(std::span<const Operand> operands);
  std::optional<TermIds> joinShapes(std::span<Operand> operands);

  // subscripts.cc
  bool checkRank(const Operand& array, size_t indices, Span span);
  bool checkIndex(TermId index, TermId size);

  // constant_arrays.cc
  // Null unless x is a constant array.
  const constant::Array* arrayOf(const Operand& x) const;
  // Whether x is a constant, scalar or array, and the kind of its elements as constants.
  bool isFolded(const Operand& x) const { return x.isConstant() || arrayOf(x) != nullptr; }
  Kind elementKind(const Operand& x) const;
  // From a value that may be an array to an operand, and back: only `foldedValue` gives a Constant that is an array.
  Operand ofConstant(Span span, Kind kind, const constant::Value& value);
  Operand foldedValue(ExprId expr, std::string_view role);
  bool checkCount(std::span<const constant::Array::Size> shape, Span span);
  // An array of that shape whose parts, in row-major order, are these constants or constant arrays.
  Operand gatherConstants(std::span<Operand> parts, std::vector<constant::Array::Size> shape, Span span);
  // If all operands are constant and one is an array, applies `each` element by element. Gives nothing otherwise, or if
  // a result is known only at run time.
  using Folding = std::function<Operand(std::span<Operand>)>;
  std::optional<Operand> foldEach(std::span<const Operand> operands, Span span, const Folding& each);
  // The term of x for something that only moves its elements, so that untyped ones stay so; and the operand for the
  // `result`, which folds if it can.
  TermId movable(const Operand& x);
  Operand moved(const Operand& x, TermId result, Span span);

  // calls.cc
  Operand call(ExprId expr, std::vector<Operand>* several = nullptr);

 private:
  friend class BodyChecker;
  friend class CallChecker;
  friend class RowChecker;

  // expressions.cc
  Operand byForm(ExprId expr);
  Operand literal(ExprId expr);
  Operand chain(ExprId expr);
  Operand checkConstant(Operand x, std::string_view role);

  // names.cc
  Operand name(ExprId expr, Wanted wanted);
  Operand global(const Module& owner, SymbolId id, Span span);
  Operand undefined(std::string_view text, Span span, Wanted wanted);
  Operand selector(ExprId expr);
  Operand property(Kind kind, ExprId member, Span span);
  std::optional<TypeSet> asSet(const Operand& x);

  // conversions.cc
  Operand convert(const Operand& x, const Operand& type, Span span);
  // The kind that operands which all adapt have together; it is untyped if they are.
  Kind commonKind(std::span<const Operand> operands, Span span);
  Operand mismatch(const Operand& a, const Operand& b, Span span);
  bool mayBecome(const Operand& weak, Kind kind) const;
  TermId settle(TermId root, Kind kind);
  TermId settleLeaf(TermId leaf, Kind kind);
  Diagnostic& reportFit(constant::Failure failure, const constant::Value& value, Kind kind, Span span);
  Diagnostic& reportUnderflow(const constant::Value& value, Kind kind, Span span);
  std::string typeName(Kind kind) const;

  // operators.cc
  Operand binary(ExprId expr, Operand&& left);
  Operand apply(Operator op, std::span<Operand> operands, Span span);
  Operand applyUncovered(Operator op, std::span<Operand> operands, Span span);
  Operand shift(Operator op, std::span<Operand, 2> operands, Span span);
  Operand compareEntities(Operator op, const Operand& a, const Operand& b, Span span);
  Operand compareText(Operator op, const Operand& text, const Operand& other, Span span);
  void promote(Operator op, std::span<Operand> operands);
  Operand undefinedOn(std::string_view operation, const Operand& x, Span span);
  Operand fold(Operator op, std::span<const Operand> operands, Span span);
  Operand elementwise(Term term, std::span<Operand> operands, bool weak);
  Diagnostic& reportFailure(constant::Failure failure, Span span);

  // builtins.cc
  Operand builtin(const Operand& callee, std::span<const ExprId> arguments, Span span);
  Operand applyBuiltin(Operator op, std::span<const ExprId> arguments, Span span);
  std::optional<Operand> applyByKind(Operator op, std::span<Operand> operands, Span span);
  Operand countBits(Operator op, ExprId argument, Span span);
  Operand lowBits(const Operand& integer);
  Operand select(std::span<const ExprId> arguments, Span span);
  Operand length(ExprId argument, Span span);
  Operand bitcast(std::span<const ExprId> arguments, Span span);
  Operand bitcast(Kind kind, Operand x, Span span);
  bool countArguments(Span callee, std::span<const ExprId> arguments, size_t wanted, Span span);

  // arrays.cc
  std::optional<TermIds> enterLoops(std::span<const ExprId> clauses, ExprId whole);
  bool foldsLoops() const { return place == Place::Constant || folder != nullptr; }
  Operand builder(ExprId expr);
  Operand failRagged(Span span);
  Operand reduce(Reduction reduction, const Operand& array, Span span);
  Operand reduceAlong(Reduction reduction, Span callee, std::span<const ExprId> arguments, Span span);
  Operand reduceGenerator(Reduction reduction, ExprId generator, Span span);
  Operand reduceOverList(Reduction reduction, Operand element, TermId filter, TermId item, Span span);
  Operand reduction(Reduction reduction, Operand element, TermId filter, std::span<const TermId> indices, Span span);

  // size_lists.cc
  Operand filteredSizes(ExprId expr);

  // row_functions.cc
  Operand applyToRows(const Callable& callee, Span name, std::span<const ExprId> arguments, Span span);

  // subscripts.cc
  Operand subscript(ExprId expr);

  // shapes.cc
  Operand shaping(const Operand& callee, std::span<const ExprId> arguments, Span span);
  Operand arrayLiteral(ExprId expr);
  Operand join(std::span<Operand> operands, size_t axis, bool stacks, Span span);
  Operand reshape(const Operand& x, std::span<const ExprId> arguments, Span span);
  Operand transpose(const Operand& x, std::span<const ExprId> arguments, Span span);
  Operand dot(const Operand& a, const Operand& b, Span span);

  // constant_arrays.cc
  // Visits the places in row-major order until `visit` returns false. What it reports gets a note of the place.
  bool forEachPlace(std::span<const constant::Array::Size> shape,
                    const std::function<bool(std::span<const int64_t>)>& visit);
  Operand fitArray(const Operand& x, Kind kind);
  Operand foldMoves(Kind kind, TermId result, Span span);

  // constant_loops.cc
  std::optional<Operand> foldBuilder(ExprId expr);
  std::optional<Operand> foldGenerator(Reduction reduction, ExprId generator, Span span);
  std::optional<Operand> foldReduction(Reduction reduction, const Operand& x, std::optional<size_t> axis, Span span);
  std::optional<Operand> foldDot(const Operand& a, const Operand& b, Span span);
  Operand foldElements(Reduction reduction, std::span<Operand> elements, Span span);

  int depth_ = 0;
  bool inIndex_ = false;      // then all integers are weak
  bool wholePowers_ = false;  // a `pow` of weak integers is an integer
  bool exhausted_ = false;
  std::vector<std::unique_ptr<TypeSet>> unions_;
  std::map<std::pair<TermId, Kind>, TermId> settled_;
  std::set<std::pair<TermId, TermId>> equalSizes_;
  std::map<std::pair<const constant::Array*, Kind>, constant::Value> fittedArrays_;
};

// The kind in which a weak value or an untyped constant of this kind computes.
Kind computingKind(Kind kind);
// The untyped kind of a number's class.
Kind untypedOf(Kind kind);
// Whether a weak value of kind `from` may take the type `to`: an integer may become a float, never the reverse.
bool weakMayBecome(Kind from, Kind to);
// Each run of blanks and line ends becomes one blank.
std::string oneLine(std::string_view text);

}  // namespace opc::check
