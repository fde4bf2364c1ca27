// How generated code goes through the pieces of a loop; see pieces.h.

template <class... Outcomes>
void mergeOutcomes([[maybe_unused]] rt::Kept* totals, [[maybe_unused]] const rt::Kept* later) {
  ((totals->set(totals->get<Outcomes>().with(later->get<Outcomes>())), ++totals, ++later), ...);
}

// A loop that may be long starts with an empty piece, so that all else happens in `next`.
class Pieces {
 public:
  // It is the loop of that `number` in this `element` of the task's run, or with -1 before the first run. A step of it
  // has `inner` elements.
  OPC_INLINE Pieces(rt::Task& task, int number, int64_t element, rt::Range whole, int granule, double inner)
      : task_(task), range_(whole), cut_(element < 0 || task.hasLongElements()) {
    if (!OPC_UNLIKELY(cut_)) return;
    rt::startPieces(task, number, element < 0 ? 0 : element, whole.begin, whole.end, whole.aligned, granule, inner);
    range_.end = range_.begin;
  }

  OPC_INLINE rt::Range range() const { return range_; }

  // Takes the outcomes of a piece, and after the last gives those of the loop. The task keeps them from `first` on.
  template <class... Outcomes>
  OPC_INLINE bool next(int first, Outcomes&... outcomes) {
    static_assert(sizeof...(Outcomes) <= rt::kMostKeptOfLoop);
    if (!OPC_UNLIKELY(cut_)) return false;
    [[maybe_unused]] rt::Kept* kept = task_.kept + first;
    ((kept++)->set(outcomes), ...);
    if (rt::nextPiece(task_, first, sizeof...(Outcomes), mergeOutcomes<Outcomes...>)) {
      range_.begin = task_.cut.begin;
      range_.end = task_.cut.end;
      return true;
    }
    kept = task_.kept + first;
    ((outcomes = (kept++)->get<Outcomes>()), ...);
    return false;
  }

  // Whether the function is to return, and what.
  OPC_INLINE bool stops() const { return OPC_UNLIKELY(cut_) && task_.cut.state != rt::Cut::Going; }
  OPC_INLINE bool succeeded() const { return task_.cut.state == rt::Cut::Helped; }

 private:
  rt::Task& task_;
  rt::Range range_;
  bool cut_;
};
