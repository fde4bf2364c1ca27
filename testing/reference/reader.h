// Computes one element of a term on demand, with its faults. What a Select or a filter discards is never computed.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <map>
#include <optional>
#include <set>

#include "testing/reference/contents.h"
#include "testing/reference/reductions.h"
#include "testing/reference/refs.h"

namespace opc::testing::reference {

using Sizes = std::vector<int64_t>;

// An input's elements in row-major order: its batch first, then its dimensions as declared, whatever their `@axis`.
struct Array {
  Sizes batch;  // it broadcasts
  std::vector<constant::Bits> elements;
};

struct Arguments {
  Sizes sizes;                                       // as Signature::sizeNames
  std::vector<std::optional<AttrValue>> attributes;  // as Signature::attributes; any that the op reads is given
  std::vector<Array> inputs;
  Sizes batch;               // after broadcasting
  std::vector<Sizes> lists;  // as Signature::sizeLists
};

// A vector that sizes read may be drawn before its length is known. It has this beyond its `elements`.
inline constexpr constant::Bits kPadding = {1};

// A part of the text of a fault. "..." stands for anything, such as a float or the name of a value.
using Message = std::string;

struct Undecided {};

enum class Chance : uint8_t { No, Maybe, Sure };

// How sure it is that a value carries a fault, for each sort.
struct Risk {
  Chance ordinary{};
  Chance structural{};  // of a size or a requirement: it counts even in an array that has no element
  Chance wrapped{};     // a uniform int64 has overflowed, which is a fault only if it ends in one of those

  Chance any() const { return std::max(ordinary, structural); }
  void add(const Risk& other, bool certain = true);
};

// One element of a term.
struct Reading {
  Estimate estimate{{}, {}};
  Risk faults;
  // A product, or a float that was narrowed, before it was rounded to `roundedTo`. A sum of that kind may take it so.
  Range unrounded;
  Kind roundedTo = Kind::Invalid;

  void include(const Reading& other, bool certain);
  Range truth() const;
  Estimate addend(Kind kind) const;
};

struct Manner {
  bool inFloat64 = false;
  bool loose = false;  // leave room for stable forms
  bool checks = true;  // find faults
};

class Reader {
 protected:
  // The coordinate of a loop that has no steps, or whose steps are not taken. Whatever depends on it may be anything.
  static constexpr int64_t kAnywhere = INT64_MIN;
  static constexpr size_t kMostMessages = 4096;
  using Axes = std::span<const int64_t>;
  using Visit = std::function<Risk(bool certain)>;
  using Add = std::function<void(const Sizes& place, const Contribution&)>;
  struct Frame;

  // A whole value of a variable, with the faults that each of its elements has.
  struct Variable {
    Sizes shape;
    Contents contents;
    Risk faults;
  };

  // What is kept for one term of a frame.
  struct Slot {
    TermIds free;  // Indexes and Steps
    bool uniform = false;
    bool loopsOnData = false;
    bool tabled = false;     // it may be asked for the same element again and again
    int64_t coordinate = 0;  // of an Index
    Frame* callee = nullptr;
    uint64_t epoch = 0;  // in which the rest was set
    Sizes key;           // of the latest element: the frame's context, the free Indexes, then the axes
    Reading value;
    std::map<Sizes, Reading> table;
    int64_t step = 0;                 // the value of a Step
    std::vector<Variable> variables;  // of a Carried, a Store or a Loop
    Sizes executed;                   // the key for which it has those, and the epoch
  };

  // The op, or one Call on one path of Calls from it.
  struct Frame {
    const Graph& graph;
    Frame* caller;
    const Term* call;
    Sizes context;  // which element of the Call is being computed; its batch comes last
    std::vector<Slot> slots;
  };

  Reader(const Graph& graph, const Signature& signature, Manner manner);

  Kind kindOf(Kind declared) const;
  void spend(int64_t steps);
  // A term of lower rank takes the last of the axes. The result lasts until the term is asked for again.
  const Reading& at(Frame& frame, TermId id, Axes axes = {});
  // As `at`, for a size or a requirement.
  Reading sizeAt(Frame& frame, TermId id);
  // As `at`, for a term of the op's that the host computes.
  Reading byHost(TermId id, Axes axes);
  // Records the message if the condition may be true.
  Chance fault(const Range& failed, const std::function<Message()>& message);
  static std::string shown(const Range& integer);

  // Visits each step of a loop. One that is not `real`, or has no steps, is visited at kAnywhere, and not as certain.
  Risk repeat(const Range& extent, int64_t& coordinate, bool real, const Visit& visit);
  // Likewise each element of an array, whose coordinates are appended to `place`.
  Risk sweep(const Sizes& shape, Sizes& place, const Visit& visit, size_t d = 0, bool real = true);
  // Visits each part of an array that the indices may pick, with its coordinates in `place`.
  Risk pick(Frame& frame, std::span<const TermId> indices, const TermIds& shape, std::string_view name, Sizes& place,
            const Visit& visit, bool certain = true);
  // Gives `add` each addend of a Scatter.
  void scatter(Frame& frame, const Term& term, const Add& add);
  // The whole of a term, spread to the shape of `model`.
  Variable valueOf(Frame& frame, TermId id, const Term& model);
  // The position of an element among all those of a tensor, or -1.
  int64_t offsetOf(size_t tensor, Axes place) const;
  // An element of an input, as the updates before `time` have left it.
  Estimate stored(uint32_t input, int64_t offset, int64_t time) const;

  // totals.cc. `enterElement` makes the batch element at a position the one that is read.
  Risk findTotals(int64_t count, const std::function<void(int64_t)>& enterElement);

  const Graph& graph_;
  const Signature& signature_;
  const Manner manner_;
  std::deque<Frame> frames_;
  const Arguments* arguments_ = nullptr;
  int64_t steps_ = 0;
  int depth_ = 0;
  uint64_t epoch_ = 0;         // values are kept until it changes
  std::vector<Sizes> shapes_;  // by tensor
  int64_t position_ = 0;       // of this batch element
  Sizes starts_;               // by tensor: the offset of this batch element
  int64_t time_ = 0;           // at which this batch element starts; each update takes one tick
  std::map<std::tuple<uint32_t, int64_t, int64_t>, Estimate> written_;  // by `ref`, offset and time
  std::vector<std::vector<Sizes>> parts_;  // by `ref`: the indices of those that this batch element sets
  std::set<Message> messages_;
  Number largestRounded_ = 0;

  // A probe finds what no data can change: tensors hold anything, and loops take only their first and last steps.
  bool probing_ = false;
  bool probeFailed_ = false;  // it met a fault, though perhaps under a condition on data
  Number longestLoop_ = 0;
  std::vector<Number> clues_;  // the uniform numbers that it met

 private:
  Frame& enter(const Graph& graph, Frame* caller, const Term* call);
  Reading compute(Frame& frame, TermId id, bool blind);
  Reading argument(Frame& frame, const Term& term, TermId id);
  Estimate load(const Term& input, Sight sight, Axes place) const;
  Chance overflowsByHost(Reduction reduction, std::span<const Contribution> elements);
  Reading result(Frame& frame, const Term& term, const Sizes& key);
  Reading required(Frame& frame, TermId id);
  Reading choose(Frame& frame, const Term& term, Axes axes);
  Reading applied(Frame& frame, TermId id, Axes axes);
  Reading converted(Frame& frame, const Term& term, Axes axes);
  Reading subscript(Frame& frame, TermId id, Axes axes);
  Reading reduction(Frame& frame, const Term& term, bool blind);
  Risk loop(Frame& frame, std::span<const TermId> indexes, bool real, const Visit& visit);
  Risk checkSize(Frame& frame, TermId size);
  Chance checkIndex(const Range& index, Number size, size_t dimension, std::string_view name);
  static std::string_view nameOf(const Frame& frame, TermId id);

  // A chain of terms has no limit, so every so often it goes on with the stack of a new thread.
  template <class Work>
  void deeper(const Work& work) {
    constexpr int kDeepest = 256;
    ++depth_ % kDeepest != 0 ? work() : std::async(std::launch::async, work).get();
    --depth_;
  }

  // totals.cc
  Sizes shapeOf(Frame& frame, TermId id);
  Risk addShare(const Term& total, const Add& add);
  Reading totalAt(TermId id, Axes axes) const;

  // rows.cc
  Reading alongRow(Frame& frame, TermId id, bool blind);

  // statements.cc
  Reading element(Frame& frame, TermId id, Axes axes);
  bool isBlind(const Frame& frame, TermId id) const;
  const std::vector<Variable>& execute(Frame& frame, TermId id);
  Variable runStore(Frame& frame, TermId id);
  std::vector<Variable> runLoop(Frame& frame, TermId id);
  Range takeStep(Frame& frame, const Term& loop, int64_t number, std::vector<Variable>& variables, Risk& faults);

  std::vector<Sight> sights_;
  Frame* hostFrame_ = nullptr;  // for what the host computes, which even a probe knows exactly
  bool onHost_ = false;
  std::map<TermId, std::map<Sizes, Estimate>> totals_;
  Sizes key_;
  int64_t stepsTaken_ = 0;
};

}  // namespace opc::testing::reference
