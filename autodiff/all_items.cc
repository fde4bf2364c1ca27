#include "autodiff/all_items.h"

#include "autodiff/lists.h"
#include "graph/batch.h"
#include "graph/reshape.h"
#include "support/mapped.h"

namespace opc::autodiff {
namespace {

// Whether the term is only a formula of its operands, and lies nowhere in memory.
bool canCopy(const Term& term) {
  using enum TermForm;
  constexpr TermForm kForms[] = {Item, Attribute, Table, Index, Subscript, Build, Reduce, Require, Extent};
  return std::ranges::count(kForms, term.form) > 0 || isWhole(term) || (isElementWise(term) && !spreads(term));
}

}  // namespace

AllItems::AllItems(Terms& terms, const Graph& graph, const Signature& signature, TermId cut)
    : terms_(terms),
      graph_(graph),
      signature_(signature),
      cut_(terms[cut]),
      list_(terms[cut_.operands[1]].number),
      length_(terms.add({.form = TermForm::Attribute, .kind = Kind::Int64, .number = list_})) {}

// Takes in the terms that are new.
void AllItems::survey() {
  lists_ = findLists(graph_, signature_);
  for (TermId id{static_cast<uint32_t>(differs_.size())}; id.index < lists_.size(); ++id.index) {
    const Term& term = terms_[id];
    const auto differs = [&](TermId part) { return part && part < id && differs_[part.index]; };
    differs_.push_back(term.form != TermForm::Total &&
                       (isOfElement(term, signature_) || std::ranges::any_of(term.operands, differs)));
    const TermId array = term.form == TermForm::Join ? term.operands[0] : id;
    if ((term.form == TermForm::Input || isParting(term)) && belongs(array))
      arrays_.emplace(differs_.back(), growthOf(graph_, terms_[array].shape));
  }
}

// Of an array with an element for each value of the term's free Indexes and dimensions.
TermIds AllItems::sizesOf(TermId id) const {
  TermIds sizes;
  for (const TermId index : terms_.freeOf(id)) sizes.push_back(terms_[index].operands[0]);
  std::ranges::copy(terms_[id].shape, std::back_inserter(sizes));
  return sizes;
}

bool AllItems::hasRoom(const Growth& size, bool forEachElement) const {
  return size.empty() || std::ranges::any_of(arrays_, [&](const auto& array) {
           return (array.first || !forEachElement) && covers(array.second, size);
         });
}

bool AllItems::lacksRoom(TermId share) {
  survey();
  return !hasRoom(growthOf(graph_, cut_.shape), differs_[share.index]);
}

bool AllItems::differs(TermId id) {
  survey();
  return differs_[id.index];
}

bool AllItems::canJoin(TermId id) const {
  return terms_.stepsOf(id).empty() && terms_[id].kind != Kind::Invalid &&
         std::ranges::all_of(sizesOf(id), [&](TermId size) { return terms_.isUniform(size); });
}

bool AllItems::isBetterJoined(TermId id) const {
  const Term& term = terms_[id];
  const bool isIndexing = is(term.kind, kInteger) && (isElementWise(term) || term.form == TermForm::Attribute);
  if (isIndexing || isWhole(term) || term.form == TermForm::Index || terms_.isUniform(id)) return false;
  const TermIds sizes = sizesOf(id);
  const Growth size = growthOf(graph_, sizes);
  if (hasRoom(size, differs_[id.index]) || (term.kept && !terms_.isRepeatable(id))) return true;
  if (term.form == TermForm::Subscript) return !canCopy(terms_[term.operands[0]]) && readsFew(graph_, terms_, term);
  // No temporary could keep the copy, once for each tensor, for the loops that repeat it.
  return term.form == TermForm::Reduce && !covers(size, nest_) &&
         (position_ != loop_ || std::ranges::any_of(sizes, [&](TermId each) { return belongs(each); }));
}

bool AllItems::copy(const TermIds& roots) {
  survey();
  const auto isOpen = [&](TermId id) { return belongs(id) && !copies_.contains(id); };
  for (TermIds pending = roots; !pending.empty();) {
    const TermId id = pending.back();
    if (!isOpen(id)) {
      pending.pop_back();
      continue;
    }
    Term term = terms_[id];
    const bool joins = canJoin(id) && (!canCopy(term) || isBetterJoined(id));
    if (joins ? !hasRoom(id) : !canCopy(term) || !terms_.stepsOf(id).empty()) return false;
    if (joins)
      term = {.form = term.form, .operands = terms_.freeOf(id), .shape = sizesOf(id)};  // all that its reader needs
    if (!joins && term.form == TermForm::Provided) term.operands.resize(1);             // a gradient has no faults
    const size_t height = pending.size();
    for (const TermIds* parts : {&term.operands, &term.shape})
      std::ranges::copy_if(*parts, std::back_inserter(pending), isOpen);
    if (pending.size() == height) copies_[id] = joins ? readJoined(id) : remake(std::move(term));
  }
  return true;
}

TermIds AllItems::copiesOf(TermIds ids) const {
  for (TermId& id : ids) id = copyOf(id);
  return ids;
}

TermId AllItems::remake(Term term) {
  if (term.form == TermForm::Item) return position_;
  if (isWhole(term)) return term.operands[0];
  term.operands = copiesOf(term.operands);
  term.shape = copiesOf(term.shape);
  term.joins = term.reshapes = false;
  return terms_.add(std::move(term));
}

TermId AllItems::join(TermId value, TermIds shape) {
  return terms_.add({.form = TermForm::Join,
                     .kind = terms_[value].kind,
                     .operands = {value, cut_.operands[1]},
                     .shape = std::move(shape)});
}

// The extent of a loop may be negative, but no size of a tensor.
TermIds AllItems::countsOf(TermIds extents) {
  for (TermId& extent : extents) extent = terms_.apply(Operator::Max, {extent, terms_.integer(0)});
  return extents;
}

TermId AllItems::productOf(const TermIds& sizes) {
  TermId product = sizes[0];
  for (const TermId size : std::span(sizes).subspan(1)) product = terms_.apply(Operator::Mul, {product, size});
  return product;
}

TermIds AllItems::digitsOf(TermId flat, const TermIds& sizes) {
  if (sizes.size() == 1) return {flat};
  const IndexArithmetic arithmetic{terms_.integer(0), [&](Term term) { return terms_.add(std::move(term)); },
                                   [](TermId, TermId) { return false; }};
  return reshapedIndices({flat}, {terms_[flat].operands[0]}, sizes, arithmetic);
}

AllItems::Layout AllItems::layoutOf(const TermIds& sizes) {
  Layout& layout = layouts_[sizes];
  if (layout.counts) return layout;
  layout.counts = join(productOf(countsOf(sizes)), {length_});
  layout.ends = terms_.add({.form = TermForm::Scan,
                            .kind = Kind::Int64,
                            .reduction = Reduction::Sum,
                            .operands = {layout.counts},
                            .shape = {length_}});
  return layout;
}

TermId AllItems::startIn(const Layout& layout) {
  return terms_.apply(Operator::Sub,
                      {terms_.at(layout.ends, {&position_, 1}), terms_.at(layout.counts, {&position_, 1})});
}

// Its length is a Reduce, in place of which a round gets a size: see lower/rounds.cc.
TermId AllItems::concatenate(TermId vector, const Layout& layout) {
  const TermIds each = terms_.indexesOver({length_});
  return join(vector, {terms_.reduce(Reduction::Sum, terms_.at(layout.counts, each), {}, each)});
}

// Values of one shape are stacked. Any others lie one after another in a vector.
TermId AllItems::readJoined(TermId id) {
  const TermIds shape = terms_[id].shape;
  const TermIds sizes = sizesOf(id);
  const TermIds counts = countsOf(sizes);
  TermIds loops = terms_.freeOf(id);
  TermIds place = copiesOf(loops);
  const TermIds axes = terms_.indexesOver(shape);
  std::ranges::copy(axes, std::back_inserter(loops));
  const TermId array = place.empty() ? id : terms_.build(terms_.at(id, axes), loops);
  if (std::ranges::none_of(sizes, [&](TermId size) { return belongs(size); })) {
    const TermIds each = terms_.indexesOver(counts);
    TermIds stacked = counts;
    stacked.insert(stacked.begin(), length_);
    place.insert(place.begin(), position_);
    return terms_.at(join(terms_.build(terms_.at(array, each), each), stacked), place, shape.size());
  }

  const TermIds flat = terms_.indexesOver({productOf(counts)});
  const TermId element = terms_.at(array, digitsOf(flat[0], counts));
  terms_.edit(element).reshapes = true;
  const TermIds copiedAxes = terms_.indexesOver(copiesOf(shape));
  std::ranges::copy(copiedAxes, std::back_inserter(place));
  TermId offset = place[0];
  for (size_t d = 1; d < place.size(); ++d)
    offset = terms_.apply(Operator::Add, {terms_.apply(Operator::Mul, {offset, copyOf(sizes[d])}), place[d]});
  const Layout layout = layoutOf(sizes);
  offset = terms_.apply(Operator::Add, {startIn(layout), offset});
  return terms_.build(terms_.at(concatenate(terms_.build(element, flat), layout), {&offset, 1}), copiedAxes);
}

// The loops whose extents differ between the tensors become one with the loop over the list. The host knows how long
// that is, so a GPU need not stop to count its steps.
bool AllItems::mergeLoops(Piece& piece, const TermIds& uneven) {
  const TermIds sizes = mapped<TermId>(uneven, [&](TermId loop) { return terms_[loop].operands[0]; });
  if (!hasRoom(growthOf(graph_, sizes), false)) return false;
  const TermIds counts = countsOf(sizes);
  const TermIds flat = terms_.indexesOver({productOf(counts)});
  const TermIds digits = digitsOf(flat[0], counts);
  for (size_t i = 0; i < uneven.size(); ++i) {
    const auto replace = [&](TermId& id) {
      id = id == uneven[i] ? digits[i] : terms_.substitute(id, uneven[i], digits[i]);
    };
    replace(piece.adjoint.value);
    std::ranges::for_each(piece.indices, replace);
    std::erase(piece.loops, uneven[i]);
  }
  const Layout layout = layoutOf(sizes);
  const TermId owners = concatenate(terms_.build(cut_.operands[1], flat), layout);
  loop_ = terms_.indexesOver(terms_[owners].shape)[0];
  position_ = terms_.at(owners, {&loop_, 1});
  copies_[flat[0]] = terms_.apply(Operator::Sub, {loop_, startIn(layout)});
  return true;
}

void AllItems::placeInArray(Piece& piece) {
  if (isWhole(cut_)) return;
  if (cut_.shape.size() < terms_[cut_.operands[0]].shape.size()) {
    piece.indices.insert(piece.indices.begin() + cut_.number, position_);
  } else {
    TermId& along = piece.indices[cut_.number];
    along = terms_.apply(Operator::Add, {startIn(layoutOf({cut_.shape[cut_.number]})), along});
  }
}

Piece AllItems::inTurn(Piece piece) {
  piece.adjoint = terms_.divided(piece.adjoint);
  position_ = piece.item = cut_.operands[1];
  placeInArray(piece);
  return piece;
}

std::optional<Piece> AllItems::pieceOfArray(Piece piece) {
  piece.adjoint = {terms_.settle(terms_.divided(piece.adjoint))};
  survey();
  nest_ = growthOf(graph_, piece.loops);
  position_ = loop_ = terms_.indexesOver({length_})[0];
  copies_.clear();
  TermIds uneven;
  std::ranges::copy_if(piece.loops, std::back_inserter(uneven), [&](TermId loop) { return belongs(loop); });
  const bool isConcatenated = !isWhole(cut_) && cut_.shape.size() == terms_[cut_.operands[0]].shape.size();
  const bool runsAlong = isConcatenated && uneven == TermIds{piece.indices[cut_.number]} &&
                         terms_.same(terms_[uneven[0]].operands[0], cut_.shape[cut_.number]);
  const auto isSized = [&](TermId loop) { return terms_.isUniform(terms_[loop].operands[0]); };
  if (!uneven.empty() && std::ranges::all_of(uneven, isSized) && !mergeLoops(piece, uneven)) return std::nullopt;

  TermIds roots = {piece.adjoint.value};
  for (const TermIds* more : {&piece.indices, &piece.loops}) std::ranges::copy(*more, std::back_inserter(roots));
  if (!copy(roots)) return std::nullopt;
  piece = {terms_.sparse(copyOf(piece.adjoint.value)), copiesOf(piece.indices), copiesOf(piece.loops)};
  piece.loops.insert(piece.loops.begin(), loop_);
  if (runsAlong) {
    piece.indices[cut_.number] = loop_;
  } else {
    placeInArray(piece);
  }
  return piece;
}

// The sum moves inward to the share's own sum, and is one loop with that. So a product of matrices stays one.
TermId AllItems::totalOf(TermId share, int depth) {
  survey();
  Term term = terms_[share];
  const auto isOwn = [&](TermId id) { return belongs(id); };
  if (std::ranges::any_of(sizesOf(share), isOwn)) return {};
  const bool adds = terms_.applies(share, Operator::Add);
  const bool moves = (term.form == TermForm::Build || term.form == TermForm::Subscript) &&
                     std::ranges::none_of(std::span(term.operands).subspan(1), isOwn) &&
                     std::ranges::none_of(sizesOf(term.operands[0]), isOwn) &&
                     (term.form == TermForm::Build || terms_[term.operands[0]].form == TermForm::Build);
  if (depth > 0 && (adds || moves)) {
    for (TermId& operand : std::span(term.operands).first(adds ? 2 : 1)) {
      if (!totals_.contains(operand)) totals_[operand] = totalOf(operand, depth - 1);
      operand = totals_[operand];
      if (!operand) return {};
    }
    return terms_.add(std::move(term));
  }

  const TermIds axes = terms_.indexesOver(term.shape);
  TermIds outer = terms_.freeOf(share);
  std::ranges::copy(axes, std::back_inserter(outer));
  Piece piece{.adjoint = {terms_.at(share, axes)}, .loops = outer};
  const auto isSized = [&](TermId loop) { return terms_.isUniform(terms_[loop].operands[0]); };
  if (term.form == TermForm::Reduce && term.reduction == Reduction::Sum &&
      std::ranges::all_of(boundIndexes(term), isSized)) {
    piece.adjoint = terms_.restrict({term.operands[0]}, term.operands[1]);
    std::ranges::copy(boundIndexes(term), std::back_inserter(piece.loops));
  }
  std::optional<Piece> all = pieceOfArray(std::move(piece));
  if (!all) return {};
  std::erase_if(all->loops, [&](TermId loop) { return std::ranges::count(outer, loop) > 0; });
  return terms_.build(terms_.reduce(Reduction::Sum, all->adjoint.value, {}, all->loops), axes);
}

}  // namespace opc::autodiff
