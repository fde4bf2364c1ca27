// The program's `new` and `delete`. Every block is one of malloc's, so either side may free what the other has made.
// Checking a file makes and frees small blocks for each line, and fills a few large arrays.
#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define OPC_SANITIZED
#endif
#endif

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(OPC_SANITIZED)

namespace {

// glibc's blocks have room for 8 bytes less than a multiple of 16, so rounding up to that wastes nothing.
constexpr size_t binOf(size_t size) { return (size + 7) / 16; }
constexpr size_t roomOf(size_t bin) { return bin * 16 + 8; }

constexpr size_t kLargestKept = roomOf(32);
constexpr size_t kMostKept = 256;  // in each bin. They are lost when their thread ends
constexpr size_t kHugePage = size_t{2} << 20;

// Freed blocks of one size, each of which points to the next.
struct Bin {
  void* first = nullptr;
  size_t count = 0;
};

constinit thread_local std::array<Bin, binOf(kLargestKept) + 1> bins;

// One fault then maps what would take 512.
void* allocateInHugePages(size_t size) {
  void* block = nullptr;
  if (posix_memalign(&block, kHugePage, size) != 0) return nullptr;
  madvise(block, size, MADV_HUGEPAGE);
  return block;
}

[[gnu::noinline]] void* allocate(size_t size) {
  void* block = size >= kHugePage ? allocateInHugePages(size) : std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace

void* operator new(size_t size) {
  if (size > kLargestKept) return allocate(size);
  Bin& bin = bins[binOf(size)];
  void* block = bin.first;
  if (block == nullptr) return allocate(roomOf(binOf(size)));
  bin = {*static_cast<void**>(block), bin.count - 1};
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, size_t size) noexcept {
  if (block == nullptr || size > kLargestKept || bins[binOf(size)].count == kMostKept) return std::free(block);
  Bin& bin = bins[binOf(size)];
  *static_cast<void**>(block) = bin.first;
  bin = {block, bin.count + 1};
}

#endif
