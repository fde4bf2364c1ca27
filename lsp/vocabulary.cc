#include "lsp/vocabulary.h"

#include <algorithm>
#include <vector>

#include "check/prelude.h"

namespace opc::lsp {
namespace {

constexpr size_t kDeclarationKeywords = 7;

constexpr Word kKeywords[] = {
    {"package", "package name", "Names the package. The default is the file's stem."},
    {"import", "import \"path.op\"", "The path is relative to this file. Its names are used as `pkg.Name`."},
    {"const", "const Name [type] = value", "Declares an exact constant, as in Go."},
    {"type", "type Name = A | B", "Names a set of types. A set of one is that type."},
    {"func", "func name[T Set](x T) T { ... }", "Declares a function of scalars. It folds when called with constants."},
    {"op", "op Name[T Set](inputs) (outputs) { ... }",
     "Declares an op. Without a body, its kernel is written by hand."},
    {"assert", "assert condition, \"message\"", "Is folded when the file is checked."},
    {"attr", "attr name type [>= minimum] [in {a, b}] [= default]", "Declares an attribute of the op."},
    {"require", "require condition, \"message\"", "States what sizes, attributes and shared inputs must satisfy."},
    {"size", "size Name = expr", "Names a size, or a list of sizes."},
    {"each", "values [N]T[each D]", "Marks a size that differs between the tensors of a list."},
    {"return", "return value", "Gives the result of a func."},
    {"if", "if condition { ... }", "Chooses by a scalar, or filters a generator."},
    {"else", "} else { ... }", "Holds what applies when the condition does not."},
    {"for", "for i in N { ... }, [element for i in M, j in N]",
     "Repeats a block, builds an array, or generates the elements of a reduction."},
    {"in", "T in Set", "Tests a type, gives the extent of an index, or lists the values of an attribute."},
    {"ref", "ref x T[...]", "Marks a group of inputs that the op updates in place."},
    {"var", "var name [type[sizes]] [= value]",
     "Declares a variable of fixed type and shape. Without a value it is zero."},
    {"break", "break", "Leaves the innermost loop."},
    {"continue", "continue", "Goes on with the next step of the innermost loop."},
};

constexpr Word kAnnotations[] = {
    {"grad", "@grad, @grad(Other)", "Derives the op's gradient, or names the op that is it."},
    {"stateful", "@stateful", "Tells TensorFlow that the op has state."},
    {"commutative", "@commutative", "Tells TensorFlow that the order of the inputs does not matter."},
    {"aggregate", "@aggregate", "Tells TensorFlow that the op combines any number of inputs of one type."},
    {"deprecated", "@deprecated(version, \"why\")",
     "Tells TensorFlow from which graph version on the op is deprecated."},
    {"tf", "@tf(key = value)", "Holds the other fields of TensorFlow's OpDef."},
    {"torch", "@torch(schema = \"...\")", "Keeps the PyTorch schema that the op was imported from."},
};

constexpr Word kAttributeTypes[] = {
    {"type", "attr Out type in Set", "A type parameter that the caller names."},
    {"shape", "attr s shape = {2, ?, 3}", "A shape, with `?` for what is unknown."},
    {"tensor", "attr t tensor", "A tensor, written as a string of protobuf text."},
    {"func", "attr f func", "A function, written as a string of protobuf text."},
};

constexpr Word kProperties[] = {
    {"min", "T.min", "The lowest finite value."},
    {"max", "T.max", "The highest finite value."},
    {"eps", "T.eps", "The gap between 1 and the next float."},
    {"tiny", "T.tiny", "The smallest normal float."},
    {"bits", "T.bits", "The width."},
};

constexpr Word kBuiltins[] = {
#define OPC_BUILTIN(op, name, parameters, accepts, result, cost, description) \
  {#name, #name "(" parameters ")", description},
#include "types/builtins.def"
    {"sum", "sum(array)", "The sum of an array or a generator. It counts booleans."},
    {"prod", "prod(array)", "The product of an array or a generator."},
    {"mean", "mean(array)", "The mean of an array or a generator."},
    {"argmin", "argmin(array)", "The position of the first minimum, or of the first NaN, as an `int64`."},
    {"argmax", "argmax(array)", "The position of the first maximum, or of the first NaN, as an `int64`."},
    {"any", "any(array)", "Whether an element of an array or a generator is true."},
    {"all", "all(array)", "Whether every element of an array or a generator is true."},
    {"select", "select(condition, a, b)",
     "`a` where the condition holds, otherwise `b`. What it discards cannot fail."},
    {"concat", "concat(a, b, ..., axis = 0)", "The arrays, one after the other along a dimension that they have."},
    {"split", "split(x, sizes, axis = 0)",
     "The list of the parts of an array that have these sizes along a dimension."},
    {"stack", "stack(a, b, ..., axis = 0)", "The arrays or scalars, one after the other along a new dimension."},
    {"reshape", "reshape(x, sizes...)",
     "The elements of `x` in row-major order, in another shape. One size may be -1."},
    {"transpose", "transpose(x, axes...)", "`x` with its dimensions in that order, or without axes in reverse."},
    {"dot", "dot(a, b)", "The product of vectors or matrices."},
    {"cumsum", "cumsum(x, axis = -1)", "The sum of each element and all before it."},
    {"cumprod", "cumprod(x, axis = -1)", "The product of each element and all before it."},
    {"cummax", "cummax(x, axis = -1)", "The greatest of each element and all before it."},
    {"cummin", "cummin(x, axis = -1)", "The least of each element and all before it."},
    {"sort", "sort(x, axis = -1, descending = false)", "The elements in order. NaN is the greatest."},
    {"argsort", "argsort(x, axis = -1, descending = false)",
     "The `int64` positions of the elements in order. Equal ones keep theirs."},
    {"topk", "topk(x, k, axis = -1)", "The `k` greatest elements in descending order, and their `int64` positions."},
    {"len", "len(x)", "The first size of an array, or the bytes of a constant string."},
    {"bitcast", "bitcast(T, x)", "The bits of `x`, read as a `T` of the same width."},
    {"wide", "wide(T)",
     "The type that `T` computes as: `float32` for a narrow float, `int8` for `int4`, `uint8` for `uint4`, otherwise "
     "`T`."},
    {"true", "true", "The boolean that holds."},
    {"false", "false", "The boolean that does not hold."},
    {"pi", "pi", "The circumference of a circle over its diameter, to any precision that is needed."},
    {"iota", "iota", "The number of the line in a `const` group, from 0."},
    {"batch_index", "batch_index", "This element's row-major position in the batch, as a weak integer."},
    {"inf", "inf", "Infinity. It is no constant, but a weak float."},
    {"nan", "nan", "Not a number. It is no constant, but a weak float."},
    {"nil", "nil", "An optional input that is not given."},
};

// The builtins and the prelude's functions, as far as programs can name them.
std::vector<Word> predeclaredWords() {
  std::vector<Word> words(std::begin(kBuiltins), std::end(kBuiltins));
  for (const check::PreludeEntry& entry : check::preludeEntries())
    words.push_back({entry.name, check::headOf(entry.text), entry.doc});
  std::erase_if(words, [](const Word& word) { return check::isInternal(word.name); });
  return words;
}

}  // namespace

std::span<const Word> keywords() { return kKeywords; }
std::span<const Word> declarationKeywords() { return keywords().first(kDeclarationKeywords); }
std::span<const Word> annotations() { return kAnnotations; }
std::span<const Word> attributeTypes() { return kAttributeTypes; }
std::span<const Word> properties() { return kProperties; }

std::span<const Word> builtins() {
  static const std::vector<Word> kWords = predeclaredWords();
  return kWords;
}

const Word* findWord(std::span<const Word> words, std::string_view name) {
  const auto found = std::ranges::find(words, name, &Word::name);
  return found != words.end() ? &*found : nullptr;
}

}  // namespace opc::lsp
