// Turns the call of an op with lists of tensors into calls of ordinary kernels, its rounds. A round is called once, or
// once for each tensor of a list. It is given some of the op's tensors, some that are held between the rounds, and
// pieces of either.
#ifndef OPC_RUNTIME_CALL_ROUNDS_H
#define OPC_RUNTIME_CALL_ROUNDS_H

#include <cstring>

#include "runtime/call/fault.h"
#include "runtime/call/layout.h"

namespace opc::rt {

struct RoundOperand {
  int tensor;  // the op's inputs, then its outputs, then the held ones; -1 for none
  bool batched;
  int elementBytes;
  int rank;            // as the round sees it
  int axis = -1;       // if there is one, the calls take successive pieces along it
  bool isRow = false;  // a piece is one position there, and lacks the dimension
  bool boxed = false;  // it is a scalar, which the round sees as an array of one, so that the host never reads it
  // It is held, and each call adds to what the last has left. If it has a batch, that is the first dimension here.
  bool continues = false;
};

// A size that a round has beside the op's: a dimension of its tensor of a list, that tensor's position, or the length
// of a held tensor along the axis of its pieces. For one that has no pieces, that is its number of batch elements.
struct EachSize {
  static constexpr int kPosition = -1;

  int argument;
  int dimension;
};

struct Round {
  PrepareFunction prepare;
  KernelFunction run;
  int list;      // the attribute that says how often it is called, or -1 for once
  bool batched;  // it has the op's batch
  bool flat;     // it works element by element, and `run` takes the tensors' dimensions as part of the batch
  const RoundOperand* operands;
  int inputs;
  int outputs;
  const EachSize* sizes;
  int sizeCount;
  int batchOf = -1;  // the output whose own batch it has, in place of the op's

  int operandCount() const { return inputs + outputs; }
  // Its calls must then come one after another.
  bool adds() const { return outputs > 0 && operands[inputs].continues; }
};

class Rounds {
 public:
  // The calls of one round, each with the bytes that it reads and writes.
  struct Calls {
    Launch* launches;
    double* bytes;
    int64_t count;
  };

  Rounds(const Launch& call, const Round* rounds, int count, int arguments, int tensors, int sizes)
      : call_(call), rounds_(rounds), count_(count), arguments_(arguments), tensors_(tensors), sizes_(sizes) {
    held_ = arena_.takeZeroed<Held>(static_cast<size_t>(tensors));
    prepared_ = arena_.take<Prepared>(static_cast<size_t>(count));
  }

  const Launch& call() const { return call_; }
  int size() const { return count_; }
  const Round& operator[](int round) const { return rounds_[round]; }

  // Checks the preconditions of every call, so that none fails after another has written. False after a fault.
  // If the device `compensates`, a tensor that calls add to is followed by room for its rounding errors.
  bool prepare(bool compensates) {
    for (int r = 0; r < count_; ++r) {
      if (!prepare(rounds_[r], prepared_[r])) return false;
      for (int i = rounds_[r].inputs; i < rounds_[r].operandCount(); ++i) {
        const RoundOperand& output = rounds_[r].operands[i];
        if (output.continues) {
          held_[output.tensor].compensated = compensates;
        } else if (output.tensor >= arguments_) {
          layOut(rounds_[r], prepared_[r], i);
        }
      }
    }
    return true;
  }

  // Of the held tensors. A double, so that products of sizes cannot wrap.
  double bytes() const {
    double total = 0;
    for (int i = arguments_; i < tensors_; ++i) total += held_[i].room();
    return total;
  }

  // Takes that much memory, which may be a device's.
  void place(void* memory) {
    char* next = static_cast<char*>(memory);
    for (int i = arguments_; i < tensors_; next += static_cast<size_t>(held_[i++].room())) held_[i].operand.data = next;
  }

  // In the host's memory. They start where the tensor's elements end.
  void clearRoundingErrors() {
    for (int i = arguments_; i < tensors_; ++i) {
      if (held_[i].compensated && held_[i].bytes > 0)
        std::memset(held_[i].operand.data, 0, static_cast<size_t>(held_[i].room()));
    }
  }

  Calls callsOf(int number) {
    const Round& round = rounds_[number];
    const Prepared& prepared = prepared_[number];
    const auto count = static_cast<size_t>(prepared.count);
    const Calls calls{arena_.take<Launch>(count), arena_.take<double>(count), prepared.count};
    auto* const starts = arena_.takeZeroed<int64_t>(static_cast<size_t>(round.operandCount()));
    for (int64_t item = 0; item < calls.count; ++item) {
      auto* const operands = arena_.take<Operand>(static_cast<size_t>(round.operandCount()));
      Launch& launch = calls.launches[item] = launchOf(round, prepared, item, operands);
      calls.bytes[item] = 0;
      const int64_t* shape = prepared.dimensionsOf(item);
      for (int i = 0; i < round.operandCount(); shape += round.operands[i++].rank) {
        const RoundOperand& wanted = round.operands[i];
        operands[i] = operandOf(wanted, item, shape, starts[i]);
        if (wanted.tensor < 0) continue;
        calls.bytes[item] += bytesOf(prepared, wanted, shape);
        // Over an empty batch, the gradient of a broadcast input still has elements to clear.
        const double bytes =
            wanted.tensor < arguments_ ? elementBytesOf(wanted, shape) : bytesOf(prepared, wanted, shape);
        if (i >= round.inputs && bytes == 0) operands[i].data = nullptr;
      }
      if (round.flat) flatten(round, prepared.dimensionsOf(item), launch, operands);
    }
    return calls;
  }

  // Adds to the fault's message which tensor of the lists it is about. Returns false.
  bool blame(int64_t item) const {
    const Fault original = *call_.fault;
    FaultText text(*call_.fault);
    text.add(original.message);
    text.add(" (for tensor ");
    text.addNumber(item);
    text.add(" of the list)");
    return false;
  }

 private:
  static constexpr double kAlignment = 256;
  static constexpr int64_t kZeros[2 * OPC_MAX_RANK] = {};

  struct Held {
    Operand operand;
    double bytes;
    int64_t length;         // along the axis of its pieces
    const double* offsets;  // if each tensor of a list has its own: where those start, in bytes. Each has its strides
    bool compensated = false;

    double room() const { return compensated ? 2 * bytes : bytes; }
  };

  // The sizes and the operands' dimensions of each call of a round.
  struct Prepared {
    int64_t count;
    int sizeCount;
    int dimensionCount;
    int64_t* numbers;
    const int64_t* batchSizes;

    int64_t* sizesOf(int64_t item) const { return numbers + item * (sizeCount + dimensionCount); }
    int64_t* dimensionsOf(int64_t item) const { return sizesOf(item) + sizeCount; }
  };

  // The argument must have a tensor.
  bool isList(int argument) const { return has(*call_.invocation->tensor(argument).argument, OPC_ARGUMENT_LIST); }
  const Tensor& tensorOf(int argument, int64_t item) const {
    return call_.invocation->tensor(argument, isList(argument) ? static_cast<size_t>(item) : 0);
  }

  Launch launchOf(const Round& round, const Prepared& prepared, int64_t item, const Operand* operands) const {
    Launch launch = call_;
    if (!round.batched) launch.batchRank = 0;
    launch.batchSizes = prepared.batchSizes;
    launch.operands = operands;
    launch.sizes = prepared.sizesOf(item);
    return launch;
  }

  const int64_t* batchSizesOf(const Round& round) {
    if (round.batchOf < 0 || call_.operands[round.batchOf].data == nullptr) return call_.batchSizes;
    auto* const sizes = arena_.take<int64_t>(static_cast<size_t>(call_.batchRank) + 1);
    for (int d = 0; d < call_.batchRank; ++d)
      sizes[d] = call_.operands[round.batchOf].batchStrides[d] == 0 ? 1 : call_.batchSizes[d];
    return sizes;
  }

  bool prepare(const Round& round, Prepared& prepared) {
    prepared = {round.list < 0 ? 1 : call_.attributes[round.list].integer, sizes_ + round.sizeCount, 0, nullptr,
                batchSizesOf(round)};
    auto* const onHost = arena_.take<Operand>(static_cast<size_t>(round.operandCount()));
    for (int i = 0; i < round.operandCount(); ++i) {
      const RoundOperand& wanted = round.operands[i];
      prepared.dimensionCount += wanted.rank;
      const bool isWhole = i < round.inputs && wanted.tensor >= 0 && wanted.tensor < arguments_ && wanted.axis < 0;
      onHost[i] = {isWhole && prepared.count > 0 ? tensorOf(wanted.tensor, 0).onHost : nullptr, kZeros, kZeros};
    }
    prepared.numbers =
        arena_.take<int64_t>(static_cast<size_t>(prepared.count * (prepared.sizeCount + prepared.dimensionCount)));
    for (int64_t item = 0; item < prepared.count; ++item) {
      int64_t* sizes = prepared.sizesOf(item);
      for (int i = 0; i < sizes_; ++i) *sizes++ = call_.sizes[i];
      for (const EachSize* size = round.sizes; size != round.sizes + round.sizeCount; ++size) {
        *sizes++ = size->argument == EachSize::kPosition ? item
                   : size->argument >= arguments_ ? held_[size->argument].length
                                                  : declaredSize(tensorOf(size->argument, item), size->dimension);
      }
      if (!round.prepare(launchOf(round, prepared, item, onHost), prepared.dimensionsOf(item)))
        return round.list >= 0 && blame(item);
    }
    return true;
  }

  // For one batch element.
  static double elementBytesOf(const RoundOperand& operand, const int64_t* shape) {
    double bytes = operand.elementBytes;
    for (int d = 0; d < operand.rank; ++d) bytes *= static_cast<double>(shape[d]);
    return bytes;
  }

  double bytesOf(const Prepared& prepared, const RoundOperand& operand, const int64_t* shape) const {
    double bytes = elementBytesOf(operand, shape);
    for (int d = 0; operand.batched && d < call_.batchRank; ++d) bytes *= static_cast<double>(prepared.batchSizes[d]);
    return bytes;
  }

  // A held tensor is row-major, with the batch in front if it has one. The round that writes it knows its pieces.
  void layOut(const Round& round, const Prepared& prepared, int output) {
    const RoundOperand& piece = round.operands[output];
    int position = 0;
    for (int i = 0; i < output; ++i) position += round.operands[i].rank;
    if (round.list >= 0 && piece.axis < 0) return layOutEach(piece, prepared, position);
    double bytes = 0;
    uint64_t length = 0;  // along the axis
    for (int64_t item = 0; item < prepared.count; ++item) {
      const int64_t* const shape = prepared.dimensionsOf(item) + position;
      bytes += bytesOf(prepared, piece, shape);
      length += piece.isRow || piece.axis < 0 ? 1 : static_cast<uint64_t>(shape[piece.axis]);
    }
    const int batchRank = call_.batchRank;
    const int rank = piece.rank + (piece.isRow ? 1 : 0);
    auto* const strides = arena_.takeZeroed<int64_t>(static_cast<size_t>(batchRank + rank) + 1);
    uint64_t stride = 1;  // it wraps only in a tensor that is empty, or too large to be allocated
    for (int d = rank; d-- > 0 && prepared.count > 0;) {
      strides[batchRank + d] = static_cast<int64_t>(stride);
      const int own = position + (piece.isRow && d > piece.axis ? d - 1 : d);
      stride *= d == piece.axis ? length : static_cast<uint64_t>(prepared.dimensionsOf(0)[own]);
    }
    for (int d = batchRank; d-- > 0 && piece.batched; stride *= static_cast<uint64_t>(prepared.batchSizes[d])) {
      if (prepared.batchSizes[d] == call_.batchSizes[d]) strides[d] = static_cast<int64_t>(stride);
      if (piece.axis < 0) length *= static_cast<uint64_t>(prepared.batchSizes[d]);
    }
    held_[piece.tensor] = {
        {nullptr, strides, strides + batchRank}, aligned(bytes), static_cast<int64_t>(length), nullptr};
  }

  // What is held for each tensor of a list has no batch.
  void layOutEach(const RoundOperand& each, const Prepared& prepared, int position) {
    auto* const offsets = arena_.take<double>(static_cast<size_t>(prepared.count) + 1);
    auto* const strides = arena_.take<int64_t>(static_cast<size_t>(prepared.count * each.rank) + 1);
    offsets[0] = 0;
    for (int64_t item = 0; item < prepared.count; ++item) {
      const int64_t* const shape = prepared.dimensionsOf(item) + position;
      offsets[item + 1] = offsets[item] + aligned(elementBytesOf(each, shape));
      uint64_t stride = 1;
      for (int d = each.rank; d-- > 0; stride *= static_cast<uint64_t>(shape[d]))
        strides[item * each.rank + d] = static_cast<int64_t>(stride);
    }
    held_[each.tensor] = {{nullptr, kZeros, strides}, offsets[prepared.count], 0, offsets};
  }

  static double aligned(double bytes) { return __builtin_ceil(bytes / kAlignment) * kAlignment; }

  // `start` is where the last piece ended.
  Operand operandOf(const RoundOperand& wanted, int64_t item, const int64_t* shape, int64_t& start) {
    if (wanted.tensor < 0) return {const_cast<int64_t*>(kZeros), kZeros, kZeros};
    Operand operand = wanted.tensor >= arguments_ ? held_[wanted.tensor].operand
                      : isList(wanted.tensor)     ? rt::operandOf(*call_.invocation, tensorOf(wanted.tensor, item))
                                                  : call_.operands[wanted.tensor];
    if (const double* offsets = held_[wanted.tensor].offsets; offsets != nullptr && operand.data != nullptr) {
      operand.data = static_cast<char*>(operand.data) + static_cast<size_t>(offsets[item]);
      if (!wanted.boxed) operand.strides += item * wanted.rank;
    }
    if (wanted.axis >= 0 && operand.data != nullptr) {
      const uint64_t offset = static_cast<uint64_t>(start) * static_cast<uint64_t>(operand.strides[wanted.axis]);
      operand.data = static_cast<char*>(operand.data) + static_cast<int64_t>(offset * wanted.elementBytes);
      start += wanted.isRow ? 1 : shape[wanted.axis];
    }
    if (wanted.boxed) {
      operand.strides = kZeros;
    } else if (wanted.continues) {
      auto* const strides = arena_.take<int64_t>(static_cast<size_t>(wanted.rank));
      uint64_t stride = 1;
      for (int d = wanted.rank; d-- > 0; stride *= static_cast<uint64_t>(shape[d]))
        strides[d] = static_cast<int64_t>(stride);
      operand = {operand.data, kZeros, strides};
    } else if (wanted.isRow) {
      auto* const strides = arena_.take<int64_t>(static_cast<size_t>(wanted.rank));
      for (int d = 0; d < wanted.rank; ++d) strides[d] = operand.strides[d < wanted.axis ? d : d + 1];
      operand.strides = strides;
    }
    return operand;
  }

  // The dimensions are sorted as they lie in what is written, so that tensors are copied in the order of memory
  // wherever their axis is. Those of size 1 are left out.
  void flatten(const Round& round, const int64_t* shape, Launch& launch, Operand* operands) {
    int model = 0;  // the last operand that has the dimensions
    const int64_t* sizes = shape;
    for (int i = 0; i < round.operandCount(); shape += round.operands[i++].rank) {
      if (round.operands[i].rank == 0 || round.operands[i].tensor < 0) continue;
      model = i;
      sizes = shape;
    }
    const int batchRank = launch.batchRank;
    const auto sizeOf = [&](int d) { return d < batchRank ? call_.batchSizes[d] : sizes[d - batchRank]; };
    const auto strideOf = [&](int i, int d) {
      if (d < batchRank) return operands[i].batchStrides[d];
      return round.operands[i].rank > 0 ? operands[i].strides[d - batchRank] : 0;
    };
    const int all = batchRank + round.operands[model].rank;
    int* const order = arena_.take<int>(static_cast<size_t>(all));
    int rank = 0;
    for (int d = 0; d < all; ++d) {
      if (sizeOf(d) == 1) continue;
      int at = rank++;
      for (; at > 0 && std::llabs(strideOf(model, order[at - 1])) < std::llabs(strideOf(model, d)); --at)
        order[at] = order[at - 1];
      order[at] = d;
    }
    auto* numbers = arena_.take<int64_t>(static_cast<size_t>(rank) * (static_cast<size_t>(round.operandCount()) + 1));
    for (int d = 0; d < rank; ++d) numbers[d] = sizeOf(order[d]);
    launch.batchRank = rank;
    launch.batchSizes = numbers;
    for (int i = 0; i < round.operandCount(); ++i) {
      numbers += rank;
      for (int d = 0; d < rank; ++d) numbers[d] = strideOf(i, order[d]);
      operands[i].batchStrides = numbers;
    }
  }

  const Launch& call_;
  const Round* rounds_;
  int count_;
  int arguments_;
  int tensors_;
  int sizes_;   // how many the op has
  Held* held_;  // by tensor
  Prepared* prepared_;
  Arena arena_;
};

}  // namespace opc::rt

#endif
