#pragma once

#include <cstddef>

namespace opc {

// Past any of these the compiler stops with `limit-exceeded`.
struct Limits {
  static constexpr size_t kFileBytes = size_t{256} << 20;
  // Brackets, blocks and prefix operators. Flat chains and chains of references have no limit.
  static constexpr int kNesting = 256;
  // An integer, a numerator or a denominator.
  static constexpr size_t kNumberBits = 65'536;
  static constexpr size_t kStringBytes = size_t{16} << 20;
  static constexpr size_t kArrayElements = 65'536;  // of a constant array
  // Combinations of type parameters and optional inputs of one body.
  static constexpr size_t kInstantiations = 4'096;
  // In one body or constant, after inlining.
  static constexpr size_t kOperations = 1'000'000;
  // Of sizes and requirements that use lists or reductions, after inlining: how deep one is, and all their operations.
  static constexpr int kSizeDepth = 512;
  static constexpr size_t kSizeNodes = 65'536;
  // What the language server takes in one message. It answers with an error of its protocol.
  static constexpr size_t kMessageBytes = size_t{64} << 20;
  static constexpr size_t kMessageHeaderBytes = 4'096;
};

}  // namespace opc
