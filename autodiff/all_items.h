// What a Cut gives back to its array, as a piece that has a loop over the list.
//
// Joining each tensor's share of the array would cost the whole array for each tensor, and for each batch element. So
// only the small values that the shares are computed from are joined. The rest is copied with an Index for the Item.
// Where that too would take more room than the op has, the tensors add their pieces in turn.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "autodiff/pieces.h"
#include "graph/growth.h"

namespace opc::autodiff {

class AllItems {
 public:
  AllItems(Terms& terms, const Graph& graph, const Signature& signature, TermId cut);

  // Whether the shares, with this value, are too large to be joined as they are.
  bool lacksRoom(TermId share);
  // A piece of the Cut as one of its array. None if it needs a value that cannot be copied, and has no room.
  std::optional<Piece> pieceOfArray(Piece piece);
  // The sum over the list of a share of the whole array. None likewise.
  TermId totalOf(TermId share, int depth = 12);
  // A piece of the Cut as one that each tensor adds to the array in turn. That stores nothing, but is less parallel.
  Piece inTurn(Piece piece);
  bool differs(TermId id);  // between batch elements

 private:
  // Where the tensors' values lie, if they are joined one after another.
  struct Layout {
    TermId counts;
    TermId ends;
  };

  void survey();
  bool belongs(TermId id) const { return lists_[id.index] == list_; }
  TermIds sizesOf(TermId id) const;
  bool hasRoom(const Growth& size, bool forEachElement) const;
  bool hasRoom(TermId id) const { return hasRoom(growthOf(graph_, sizesOf(id)), differs_[id.index]); }
  bool canJoin(TermId id) const;
  bool isBetterJoined(TermId id) const;

  void placeInArray(Piece& piece);
  bool mergeLoops(Piece& piece, const TermIds& uneven);
  bool copy(const TermIds& roots);
  TermId copyOf(TermId id) const { return belongs(id) ? copies_.at(id) : id; }
  TermIds copiesOf(TermIds ids) const;
  TermId remake(Term term);
  TermId readJoined(TermId id);

  TermId join(TermId value, TermIds shape);
  TermId concatenate(TermId vector, const Layout& layout);
  TermIds countsOf(TermIds extents);
  TermId productOf(const TermIds& sizes);
  TermIds digitsOf(TermId flat, const TermIds& sizes);
  Layout layoutOf(const TermIds& sizes);
  TermId startIn(const Layout& layout);

  Terms& terms_;
  const Graph& graph_;
  const Signature& signature_;
  const Term cut_;
  const uint32_t list_;
  const TermId length_;

  std::vector<uint32_t> lists_;               // by term
  std::vector<bool> differs_;                 // by term: whether it does between batch elements
  std::set<std::pair<bool, Growth>> arrays_;  // what each tensor has in memory anyway, and whether that differs
  std::map<TermIds, Layout> layouts_;         // by the sizes of one value
  std::map<TermId, TermId> totals_;           // by part of a share

  // Of the piece at hand.
  Growth nest_;
  TermId loop_;      // the Index that goes through the list
  TermId position_;  // what stands for the Item: that Index, unless loops have been merged into it
  std::map<TermId, TermId> copies_;
};

}  // namespace opc::autodiff
