// Builds the terms of an instance, and keeps what the checker knows about each.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "check/symbols.h"
#include "consteval/array.h"

namespace opc::check {

struct Known {
  constant::Value value;
  bool byDefault = false;  // only if the attributes have their defaults
};

class GraphBuilder {
 public:
  explicit GraphBuilder(const Target& target) : target_(target) {}

  Instantiation instance;

  const Term& operator[](TermId id) const { return instance.terms[id]; }
  const TermIds& shapeOf(TermId id) const { return instance.terms[id].shape; }

  // Whether it is a scalar that depends only on constants, sizes, attributes and rank-0 inputs without `...`, and on no
  // Reduce. Every size of an argument is uniform.
  bool isUniform(TermId id) const { return traits_[id.index].uniform; }

  // Whether it has no free Index, and beyond what is uniform reads only lists and integer vectors without `...`.
  bool hostCanCompute(TermId id) const;
  // Such a scalar as a uniform one, or such an int64 vector as one with a uniform length. None for any other term.
  TermId byHost(TermId id);

  const Target& target() const { return target_; }

  // `shared` marks an Input without `...`, or a Call of a func.
  TermId add(Term term, std::optional<Known> known = {}, bool shared = false);
  // `fitted` is `exact` as `kind` stores it.
  TermId constant(const constant::Value& fitted, Kind kind, Span span, const constant::Value& exact);
  TermId integer(int64_t number, Span span);
  TermId truth(bool holds, Span span);
  // A comparison or a logical operator on scalars.
  TermId test(Operator op, TermIds operands, Span span);
  // Gives `term` itself if it is stored so already.
  TermId convert(TermForm form, TermId term, Kind kind, Span span);
  TermId index(TermId extent, Span span, std::string_view name = {});
  TermId subscript(TermId array, std::span<const TermId> indices, Span span, bool covered = false);
  TermId build(TermId element, std::span<const TermId> indices, Span span);
  // One Index for each of the sizes.
  TermIds indicesOver(TermIds sizes, Span span);
  // An operator on int64 scalars that the author has not written. It folds constants, x + 0 and x * 1.
  TermId arithmetic(Operator op, TermId a, TermId b, Span span);
  bool isDerived(TermId id) const { return traits_[id.index].derived; }
  // A fault that shows the values in its text's {}, unless the condition holds. None if that is certain.
  TermId require(TermId condition, std::string text, const TermIds& values, Span span);
  // The value with the faults of the requirements, which may be none.
  TermId provided(TermId value, const TermIds& requirements);

  // The size 1 of a dimension that `nil` makes.
  TermId stretchingSize(Span span);
  bool stretches(TermId size) const { return traits_[size.index].stretches; }
  // A size that is data, cut to a uniform `limit` so that arrays of it can be stored. It has the faults of the
  // requirements, one of which fails if the cut matters; so it counts as the same size.
  TermId boundedSize(TermId size, TermId limit, const TermIds& requirements);
  // The size itself if it is uniform, the limit of a bounded one, or none.
  TermId limitOf(TermId size) const;

  // An array of constants that fit `kind`.
  TermId table(const constant::Value& fitted, Kind kind, Span span);
  // The elements of such a table, or of an untypedConstant. Null for any other term.
  const constant::Array* arrayOf(TermId id) const;
  // Whether it is a choice among the elements of untyped arrays. A Subscript or a Build of one is such a choice too.
  bool choosesFromArray(TermId id) const { return traits_[id.index].fromArray; }
  void rename(TermId term, std::string_view name);

  // A choice stands for a weak value whose constants have no type yet. It is never part of the finished instance:
  // ExprChecker::settle makes a copy for each kind that it meets.
  TermId untypedConstant(const constant::Value& exact, Kind untyped, Span span);
  TermId choice(Term term);
  bool isChoice(TermId id) const { return traits_[id.index].choice; }
  bool choosesAboveInt64(TermId id) const { return traits_[id.index].aboveInt64; }
  // Says that the term is an infinity or a NaN, at least by default. No Known can hold one.
  void assumeNonFinite(TermId id, double value) { traits_[id.index].nonFinite = static_cast<float>(value); }

  // Null if it is not known. Like those below, the pointer is valid until the next term is added.
  const Known* known(TermId id) const { return find(traits_[id.index].known); }
  // The value if it does not depend on defaults, or null.
  const constant::Value* certain(TermId id) const;
  // A constant's value before it was rounded; null for an infinity or a NaN.
  const constant::Value* exact(TermId id) const;
  // Scalars that are the same expression, or the same number, have the same canonical one.
  TermId canonical(TermId root);
  bool readsInput(TermId id) const { return traits_[id.index].readsInput; }

  // Gives up the instance, without the terms that nothing uses.
  Instantiation finish();

 private:
  struct Traits {
    TermId canonical{};  // found when it is asked for
    Id<Known> known{};
    Id<Known> exact{};
    float nonFinite = 0;
    bool uniform = false;
    bool hostReads = false;  // hostCanCompute, if its Indexes are bound
    bool choice = false;
    bool aboveInt64 = false;
    bool readsInput = false;
    bool derived = false;
    bool stretches = false;
    bool fromArray = false;
  };

  // Adds a term whose first operand may be a choice.
  TermId addOrChoose(Term term);
  TermIds shapeOf(const constant::Array& array, Span span);
  bool isComparable(TermId id) const;
  bool wouldBeUniform(const Term& term, bool shared) const;
  bool hostWouldRead(const Term& term, bool shared) const;
  std::optional<Known> deduce(const Term& term) const;
  std::optional<bool> testNonFinite(const Term& term) const;
  TermId canonicalOf(TermId id);
  const Known* find(Id<Known> id) const { return id ? &values_[id] : nullptr; }

  const Target& target_;
  std::vector<Traits> traits_;
  Store<Known> values_;
  std::map<std::pair<const constant::Array*, Kind>, constant::Table> tables_;
  std::map<std::vector<uint64_t>, TermId> expressions_;
};

bool exceedsInt64(const constant::Value& integer);
// The kind of the same width for `int`, `uint` and `uintptr`; any other kind is itself.
Kind sized(Kind kind, const Target& target);
// Kind::Invalid if there is none.
Kind findKind(KindFlags exactFlags, int bits);

}  // namespace opc::check
