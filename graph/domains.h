#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace opc {

// What a term is a function of. An element of it is picked by a coordinate for each free Index and then each dimension.
struct Domain {
  std::vector<TermId> free;   // in order
  std::vector<TermId> steps;  // likewise, the Steps that no Loop within it binds; they are no coordinates
  size_t rank = 0;
  TermId limit;          // of a size that is data and has no free Index: a uniform one that it never exceeds, if known
  bool uniform = false;  // it could be a size
  bool sizing = false;   // it is part of a size or a requirement, where integers must not wrap
  bool ragged = false;   // its coordinates may decide how long a loop in it runs
  bool repeatable = true;  // computing it twice gives the same bits

  size_t size() const { return free.size() + rank; }
  // The Step of the innermost loop that it must be computed in, if any.
  TermId step() const { return steps.empty() ? TermId{} : steps.back(); }
};

class Domains {
 public:
  Domains(const Graph& graph, const Signature& signature);
  const Domain& operator[](TermId id) const { return domains_[id.index]; }
  // Whether memory can be set aside for a dimension of this size.
  bool isBounded(TermId size) const { return (*this)[size].uniform || (*this)[size].limit; }
  // Takes in the terms that have been added since, none of which is part of a size.
  void extend(const Graph& graph, const Signature& signature);

 private:
  void findSizing(const Graph& graph);

  std::vector<Domain> domains_;
};

inline bool takesSizes(const Term& term) {
  return counts(term) || term.form == TermForm::Extent || term.form == TermForm::Require;
}
inline bool isBatched(const Argument& argument) { return argument.shape && argument.shape->batched; }
// Whether an input that is present has `...`.
bool hasBatch(const Graph& graph, const Signature& signature);

// By term: whether a result, an update, a size or a requirement uses it.
std::vector<bool> findUsed(const Graph& graph);

// The coordinates of one element of a term, from which those of its operands follow.
template <class Coordinate>
class Coordinates {
 public:
  Coordinates(const Domain& domain, const std::vector<Coordinate>& coordinates)
      : axes(coordinates.begin() + std::ssize(domain.free), coordinates.end()) {
    for (size_t i = 0; i < domain.free.size(); ++i) bind(domain.free[i], coordinates[i]);
  }

  void bind(TermId index, Coordinate value) { indexes_.emplace_back(index, value); }

  // A Build's leading dimensions become its Indexes.
  void bindAxes(std::span<const TermId> indexes) {
    for (size_t i = 0; i < indexes.size(); ++i) bind(indexes[i], axes[i]);
    axes.erase(axes.begin(), axes.begin() + std::ssize(indexes));
  }

  Coordinate valueOf(TermId index) const {
    size_t at = 0;
    while (indexes_.at(at).first != index) ++at;
    return indexes_[at].second;
  }

  // An operand of lower rank takes the trailing axes.
  std::vector<Coordinate> coordinatesOf(const Domain& operand) const {
    std::vector<Coordinate> coordinates;
    coordinates.reserve(operand.size());
    for (TermId index : operand.free) coordinates.push_back(valueOf(index));
    for (size_t left = operand.rank; left > 0; --left) coordinates.push_back(axes.at(axes.size() - left));
    return coordinates;
  }

  std::vector<Coordinate> axes;

 private:
  std::vector<std::pair<TermId, Coordinate>> indexes_;
};

}  // namespace opc
