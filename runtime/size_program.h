// An op's sizes and requirements as a table, which runtime/call/sizer.h interprets. Unlike compiled code, it can be run
// on what is only partly known, on symbols, and backwards.
#ifndef OPC_RUNTIME_SIZE_PROGRAM_H
#define OPC_RUNTIME_SIZE_PROGRAM_H

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace opc::rt {

// A scalar is a word: an integer or a boolean as an int64, or the bits of a float.
enum class SizeForm : uint8_t {
  Unknown,
  Constant,   // `number`
  Size,       // Launch::sizes[number]
  Attribute,  // Launch::attributes[number]; a float is a float64
  Input,      // the value of input `number`, of rank 0

  // Of two int64s. An overflow is a fault; the program guards against the others.
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Min,
  Max,
  Shl,
  Shr,
  Pow,
  Equal,
  Less,
  Function,  // `function` of the operands, for any other operation
  Select,    // condition, then, otherwise

  Index,    // runs from 0 to below its operand
  Carried,  // what a Fold has so far, starting with its operand
  Fold,     // an Index, its Carried, and the Carried's next value. `number` is 1 if only the count of its steps varies

  Require,   // a condition, and perhaps a Shown. False is a fault, with `text`
  Shown,     // a scalar or a list for the next {} of the text, and perhaps another Shown
  Provided,  // the first operand, once the second has had its faults

  Length,  // of a list
  Item,    // a list, and a position in it

  // Lists.
  BoundList,      // number `number` of those that the inputs bind
  AttributeList,  // attribute `number`
  InputList,      // input `number`, of rank 1
  Table,          // `number` words of `table`
  Build,          // an Index, and the item for each of its values
};

// How a message shows a word.
enum class Word : uint8_t { Signed, Unsigned, Bool, Float32, Float64 };

struct SizeNode {
  SizeForm form;
  Word word;
  int32_t scope;        // the innermost Index that it varies with, or -1
  int32_t operands[3];  // earlier nodes, or -1
  int64_t number = 0;
  const char* text = nullptr;
  int64_t (*function)(const int64_t* operands) = nullptr;
  const int64_t* table = nullptr;
};

// What a kernel gets beyond the op's own sizes and attributes. Each follows those of its sort that come before it.
struct SizeResult {
  int32_t node;
  bool isSize;  // and not an attribute
  const char* name;
};

struct SizeProgram {
  int32_t nodeCount;
  const SizeNode* nodes;
  int32_t requirementCount;
  const int32_t* requirements;
  const int32_t* dimensions;  // as a PrepareFunction stores them, or -1; a list for a run or an `each`
  int32_t resultCount;
  const SizeResult* results;
  int32_t listCount;  // that the inputs bind; they are the first results
  bool always;        // if not, the PrepareFunction does the same, once everything is known
};

// The operands and the result of a Function.
template <size_t Bytes>
using BitsOf = std::conditional_t<Bytes == 1, uint8_t,
                                  std::conditional_t<Bytes == 2, uint16_t,  //
                                                     std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;

template <class T>
T fromWord(int64_t word) {
  const auto bits = static_cast<BitsOf<sizeof(T)>>(word);
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

template <class T>
int64_t toWord(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<int64_t>(value);
  } else {
    BitsOf<sizeof(T)> bits;
    std::memcpy(&bits, &value, sizeof(T));
    return static_cast<int64_t>(bits);
  }
}

}  // namespace opc::rt

#endif
