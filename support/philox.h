// The language's random numbers, for folding and for the reference evaluator. Kernels have runtime/math/integers.inc.
#pragma once

#include <array>
#include <cstdint>

namespace opc {

// The stream of Philox4x32-10 (Salmon and others, 2011) for a key is its blocks 0, 1, 2, ... of four words each.
constexpr uint32_t randomWord(uint64_t key, uint64_t position) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  std::array<uint32_t, 4> words = {low(position / 4), high(position / 4), 0, 0};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {high(second) ^ words[1] ^ (low(key) + round * 0x9E3779B9), low(second),
             high(first) ^ words[3] ^ (high(key) + round * 0xBB67AE85), low(first)};
  }
  return words[position % 4];
}

constexpr uint64_t randomPair(uint64_t key, uint64_t position) {
  return randomWord(key, 2 * position) | uint64_t{randomWord(key, 2 * position + 1)} << 32;
}

}  // namespace opc
