// A reduction whose terms combine values of a row with values of a column, as a matrix product's do. Generated code
// computes a block of each operand into a panel, and `reduce` combines those in tiles that stay in registers.
// It is for the instruction set of the enclosing runtime/cpu/simd/begin.h.
#ifndef OPC_RUNTIME_CPU_TILES_INC
#define OPC_RUNTIME_CPU_TILES_INC

namespace tiles {

template <class T>
inline constexpr int64_t kPitch = rt::panelPitch(sizeof(T));

template <class T>
using Panel = rt::View<T, 2, true>;

// The panel that starts so many bytes into that buffer.
template <class T>
OPC_INLINE Panel<T> panel(const rt::Task& task, int buffer, size_t offset) {
  return {reinterpret_cast<T*>(task.scratch(buffer) + offset), {{rt::kPanelSide, rt::kPanelSide}}, {{kPitch<T>, 1}}};
}

// This run of an input or output, with the batch as its first dimension.
template <class T, int Rank>
OPC_INLINE rt::View<T, Rank> group(const rt::Task& task, int buffer) {
  const auto element = task.element<T, Rank - 1>(buffer);
  rt::View<T, Rank> view{element.data, {{task.count()}}, {{element.next}}};
  for (int d = 1; d < Rank; ++d) {
    view.sizes.of[d] = element.sizes.of[d - 1];
    view.strides.of[d] = element.strides.of[d - 1];
  }
  return view;
}

// Likewise of a temporary.
template <class T, int Rank>
OPC_INLINE rt::View<T, Rank, true> localGroup(const rt::Task& task, int buffer) {
  rt::View<T, Rank, true> view{reinterpret_cast<T*>(task.scratch(buffer)), {}, {}};
  uint64_t stride = 1;
  for (int d = Rank - 1; d >= 0; --d) {
    view.sizes.of[d] = d == 0 ? task.count() : task.division().plan.buffers[buffer].shape[d - 1];
    view.strides.of[d] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(view.sizes.of[d]);
  }
  return view;
}

struct Block {
  int64_t rows;
  int64_t columns;
  int64_t depth;   // the terms of each element
  int64_t number;  // how many blocks of terms the totals have taken before
};

// Four rows of four elements, transposed.
template <class T>
struct Square {
  Vec<T, 8> upper;
  Vec<T, 8> lower;

  OPC_INLINE explicit Square(const T* from) {
    const auto even = interleave(load<4>(from), load<4>(from + 2 * kPitch<T>));
    const auto odd = interleave(load<4>(from + kPitch<T>), load<4>(from + 3 * kPitch<T>));
    upper = interleave(low(even), low(odd));
    lower = interleave(high(even), high(odd));
  }

  OPC_INLINE void put(T* to) const {
    store(to, low(upper));
    store(to + kPitch<T>, high(upper));
    store(to + 2 * kPitch<T>, low(lower));
    store(to + 3 * kPitch<T>, high(lower));
  }
};

template <class T>
__attribute__((noinline)) void transpose(T* panel, int64_t height, int64_t width) {
  for (int64_t i = 0; i < height; i += 4) {
    for (int64_t j = i < width ? i : 0; j < width; j += 4) {
      T* const own = panel + i * kPitch<T> + j;
      T* const opposite = panel + j * kPitch<T> + i;
      const Square<T> square(own);
      if (j < height && i < width) Square<T>(opposite).put(own);
      square.put(opposite);
    }
  }
}

// Tiles at the edge reach past the block, and what they find there must not be slow to compute with.
template <class T>
__attribute__((noinline)) void clear(T* corner, int64_t height, int64_t width) {
  for (int64_t i = 0; i < height && width > 0; ++i)
    __builtin_memset(corner + i * kPitch<T>, 0, static_cast<size_t>(width) * sizeof(T));
}

// The operands. A panel that was filled the other way round, since its source lies so, is `turned`.
template <class T>
struct OfRows {
  T* data;  // [row, term]
  bool turned;

  OPC_INLINE void prepare(const Block& block, int64_t rows, int64_t /*columns*/) const {
    if (turned) transpose(data, block.depth, block.rows);
    clear(data + block.rows * kPitch<T>, rows - block.rows, block.depth);
  }
  OPC_INLINE OfRows from(int64_t row, int64_t /*column*/) const { return {data + row * kPitch<T>, turned}; }
  template <int N>
  OPC_INLINE Vec<T, N> at(int row, int64_t term) const {
    return Vec<T, N>(data[row * kPitch<T> + term]);
  }
};

template <class T>
struct OfColumns {
  T* data;  // [term, column]
  bool turned;

  OPC_INLINE void prepare(const Block& block, int64_t /*rows*/, int64_t columns) const {
    if (turned) transpose(data, block.columns, block.depth);
    clear(data + block.columns, block.depth, columns - block.columns);
  }
  OPC_INLINE OfColumns from(int64_t /*row*/, int64_t column) const { return {data + column, turned}; }
  template <int N>
  OPC_INLINE Vec<T, N> at(int /*row*/, int64_t term) const {
    return load<N>(data + term * kPitch<T>);
  }
};

template <class T>
OPC_INLINE OfRows<T> ofRows(const Panel<T>& panel, bool turned) {
  return {panel.data, turned};
}

template <class T>
OPC_INLINE OfColumns<T> ofColumns(const Panel<T>& panel, bool turned) {
  return {panel.data, turned};
}

enum class Terms : uint8_t {
  Any,
  Products,        // of one operand of each side
  MaskedProducts,  // the filter leaves out only zeros, so it matters only where one meets an infinity or a NaN
};

template <class Rule, int N, bool Filters>
struct Accumulator {
  Fold<Rule, N, N> fold;

  OPC_INLINE Accumulator() {}  // NOLINT(modernize-use-equals-default): it must be inlined

  template <class Value, class Filter = Always>
  OPC_INLINE void add(Value value, [[maybe_unused]] Filter filter = {}) {
    if constexpr (Filters) {
      fold.add(value, filter);
    } else {
      fold.add(value);
    }
  }
};

// Combines a row of a tile with what earlier blocks have left. After a few, a sum of floats is compensated.
template <class Rule, class T, int N>
OPC_INLINE void merge(T* total, T* excess, int64_t number, Vec<T, N> part) {
  constexpr int64_t kPlainBlocks = 8;
  if constexpr (std::is_same_v<Rule, Adding<T>> && simd::kIsFloat<T>) {
    if (number >= kPlainBlocks) {
      const auto sum =
          Compensated<Vec<T, N>>{load<N>(total), number == kPlainBlocks ? Vec<T, N>{} : load<N>(excess)}.plus(part);
      store(excess, sum.excess);
      return store(total, sum.total);
    }
  }
  store(total, number == 0 ? part : Rule::combine(load<N>(total), part));
}

// Returns false, with nothing stored, if it does not filter and meets a NaN.
template <class Rule, int Rows, int N, bool Filters, class T, class Body, class... Operands>
OPC_INLINE bool reduceTile(T* totals, T* excess, const Block& block, const Body& body, Operands... operands) {
  Accumulator<Rule, N, Filters> sums[Rows];
#pragma GCC unroll 12
  for (int row = 0; row < Rows; ++row) __builtin_prefetch(totals + row * kPitch<T>);
#pragma GCC unroll 2
  for (int64_t term = 0; term < block.depth; ++term) {
#pragma GCC unroll 12
    for (int row = 0; row < Rows; ++row) body(sums[row], operands.template at<N>(row, term)...);
  }
  if constexpr (!Filters) {
    Vec<T, N> all{};
#pragma GCC unroll 12
    for (int row = 0; row < Rows; ++row) all += sums[row].fold.results();
    if (OPC_UNLIKELY(anyNan(all))) return false;
  }
#pragma GCC unroll 12
  for (int row = 0; row < Rows; ++row)
    merge<Rule>(totals + row * kPitch<T>, excess + row * kPitch<T>, block.number, sums[row].fold.results());
  return true;
}

// Calls body(accumulator, operands...) for each term of the block. Only a sum of floats uses `excess`.
template <class Rule, Terms Kind, class T, class Body, class... Operands>
__attribute__((noinline)) void reduce(T* totals, T* excess, const Block block, const Body body, Operands... operands) {
  // As many accumulators as leave registers for the operands.
  constexpr int kRows = (Kind == Terms::Any ? 4 : 6) * (kAvx512 ? 2 : 1);
  constexpr int kColumns = 2 * kLanes<T>;
  const int64_t rows = (block.rows + kRows - 1) / kRows * kRows;
  const int64_t columns = (block.columns + kColumns - 1) / kColumns * kColumns;
  (operands.prepare(block, rows, columns), ...);
  for (int64_t column = 0; column < columns; column += kColumns) {
    for (int64_t row = 0; row < rows; row += kRows) {
      const int64_t at = row * kPitch<T> + column;
      if (reduceTile<Rule, kRows, kColumns, Kind != Terms::MaskedProducts>(totals + at, excess + at, block, body,
                                                                           operands.from(row, column)...))
        continue;
      if constexpr (Kind == Terms::MaskedProducts) {
        for (int64_t one = 0; one < kRows; ++one) {
          reduceTile<Rule, 1, kColumns, true>(totals + at + one * kPitch<T>, excess + at + one * kPitch<T>, block, body,
                                              operands.from(row + one, column)...);
        }
      }
    }
  }
}

}  // namespace tiles

#endif
