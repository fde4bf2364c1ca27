// Loads, stores, shuffles and reductions.

template <class T, int N>
OPC_INLINE Vec<T, N> withLane(Vec<T, N> x, int lane, Plain<T> value) {
  return select(iota<IntOf<Part<T>>, N>() == lane, value, x);
}

// A page between two that cannot be touched.
struct GuardedPage {
  const size_t size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  char* begin = static_cast<char*>(mmap(nullptr, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + size;

  GuardedPage() { expect<void>(mprotect(begin, size, PROT_READ | PROT_WRITE) == 0, "mprotect"); }
};

// One way to move lanes between p[i * stride] and an array: the first `count`, or all if it is not partial.
struct Access {
  const char* name;
  int stride;
  bool partial;
  void (*read)(const void* p, int count, void* lanes);
  void (*write)(void* p, int count, const void* lanes);
};

// The elements lie against the start of the page, against its end, and at an odd address.
void testAccess(const Access& access, const char* type, int size, const void* values) {
  static const GuardedPage page;
  const auto* lanes = static_cast<const char*>(values);
  static char image[1 << 16];
  for (int count = access.partial ? 0 : N; count <= N; ++count) {
    const int step = access.stride * size;
    const int extent = count == 0 ? 0 : (count - 1) * std::abs(step) + size;
    const int last = static_cast<int>(page.size) - extent;
    for (const int start : {0, 3, last}) {
      const int first = start + (step < 0 && count > 0 ? extent - size : 0);
      std::memset(page.begin, 0x55, page.size);
      std::memset(image, 0x55, page.size);
      for (int i = 0; i < count; ++i) std::memcpy(image + first + i * step, lanes + i * size, size);
      access.write(page.begin + first, count, lanes);
      if (std::memcmp(page.begin, image, page.size) != 0) fail(access.name, type, 'w', count, start);

      alignas(8) char loaded[N * 16];
      char expected[N * 16] = {};
      std::memcpy(expected, lanes, static_cast<size_t>(count) * size);
      access.read(page.begin + first, count, loaded);
      if (std::memcmp(loaded, expected, static_cast<size_t>(N) * size) != 0) fail(access.name, type, 'r', count, start);
      checks += 2;
    }
  }
}

#define CHECK_ACCESS(stride, partial, reading, writing)                                                              \
  {                                                                                                                  \
    struct Local {                                                                                                   \
      static void read(const void* from, [[maybe_unused]] int count, void* lanes) {                                  \
        const auto* p = static_cast<const T*>(from);                                                                 \
        store(static_cast<T*>(lanes), reading);                                                                      \
      }                                                                                                              \
      static void write(void* to, [[maybe_unused]] int count, const void* lanes) {                                   \
        auto* p = static_cast<T*>(to);                                                                               \
        const auto x = load<N>(static_cast<const T*>(lanes));                                                        \
        writing;                                                                                                     \
      }                                                                                                              \
    };                                                                                                               \
    testAccess({#reading, stride, partial, Local::read, Local::write}, nameOf<T>(), sizeof(T), operand<T>() + 1000); \
  }

template <class T, class Offset>
void testMemory() {
  CHECK_ACCESS(1, false, load<N>(p), stream(p, x))
  CHECK_ACCESS(1, true, load<N>(p, count), store(p, x, count))
  CHECK_ACCESS(1, true, loadWhere(p, firstLanes<float, N>(count)), storeWhere(p, x, firstLanes<T, N>(count)))
  CHECK_ACCESS(-3, true, loadStrided<N>(p, -3, count), storeStrided(p, -3, x, count))
  CHECK_ACCESS(2, true, gather(p, iota<Offset, N>() * 2, firstLanes<int8_t, N>(count)),
               scatter(p, iota<Offset, N>() * 2, x, firstLanes<double, N>(count)))
}

template <class T>
void testShuffles() {
  const T* values = operand<T>() + 1000;
  const auto a = load<N>(values);
  const auto b = load<N>(values + N);
  T zipped[2 * N];
  store(zipped, interleave(a, b));
  const auto both = join(a, b);
  const auto even = evenLanes(both);
  const auto odd = oddLanes(both);
  const auto changed = withLane(a, N / 2, values[N]);
  for (int i = 0; i < N; ++i) {
    expect<T>(same(low(both)[i], values[i]) && same(high(both)[i], values[N + i]), "halves", i);
    expect<T>(same(even[i], values[2 * i]) && same(odd[i], values[2 * i + 1]), "alternate lanes", i);
    expect<T>(same(zipped[2 * i], values[i]) && same(zipped[2 * i + 1], values[N + i]), "interleave", i);
    expect<T>(same(changed[i], values[i == N / 2 ? N : i]), "withLane", i);
  }
}

template <class T>
void testReductions() {
  for (int lane = 0; lane < N; ++lane) {
    const auto x = withLane(Vec<T, N>(1), lane, 3);
    expect<T>(reduceSum(x) == N + 2 && reduceProd(x) == 3 && reduceMax(x) == 3 && reduceMin(4 - x) == 1, "reduce",
              lane);
    const auto one = x == 3;
    expect<T>(any(one) && all(one) == (N == 1) && !all(!one) && countTrue(one) == 1 && firstTrue(one) == lane, "mask",
              lane);
    // The padding of a short vector is neither 1 nor 3.
    const auto none = load<N>(operand<T>()) * 0 + x == 0;
    expect<T>(!any(none) && all(!none) && firstTrue(none) == N, "empty mask", lane);
    if constexpr (kIsFloat<T>) {
      expect<T>(isnan(reduceMax(withLane(x, lane, NAN))) && isnan(reduceMin(withLane(x, lane, NAN))), "NaN", lane);
    }
  }
}

void testMovement() {
  testMemory<bool, int32_t>();
  testMemory<int8_t, int64_t>();
  testMemory<bfloat16, int32_t>();
  testMemory<float, int32_t>();
  testMemory<uint32_t, int64_t>();
  testMemory<double, int32_t>();
  testMemory<int64_t, int64_t>();
  testMemory<complex64, int32_t>();
  testShuffles<bool>();
  testShuffles<float16>();
  testShuffles<int32_t>();
  testShuffles<complex128>();
  testReductions<int8_t>();
  testReductions<uint16_t>();
  testReductions<float>();
  testReductions<double>();

  const uint8_t* bytes = operand<uint8_t>();
  for (int i = 0; i < kCount; i += N) {
    const auto truths = convert<int32_t>(load<N>(reinterpret_cast<const bool*>(bytes + i)));
    for (int j = 0; j < N; ++j) expect<bool>(truths[j] == (bytes[i + j] != 0 ? 1 : 0), "any byte", bytes[i + j]);
  }
  int32_t target = -1;
  scatter(&target, Vec<int32_t, N>{}, iota<int32_t, N>(5), Vec<bool, N>(true));
  expect<int32_t>(target == N + 4, "the last lane is scattered last", target);
}
