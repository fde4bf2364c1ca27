#include "consteval/rope.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "consteval/representation.h"

namespace opc::constant::rope {
namespace {

// Pieces this short are copied, not linked, which keeps a rope built a byte at a time shallow.
constexpr size_t kShortBytes = 256;

// A leaf holds bytes, and any other piece two strings that are not empty.
struct Piece : Pair {
  explicit Piece(std::string text) : Pair({}, {}), bytes(std::move(text)), length(bytes.size()) {}
  Piece(const Value& first, const Value& second) : Pair(first, second), length(size(first) + size(second)) {}

  bool isLeaf() const { return left.form() != Value::Form::String; }

  std::string bytes;
  size_t length;
};

const Piece& pieceOf(const Value& string) { return Representation::unbox<Piece>(string); }

Value link(const Value& left, const Value& right) {
  return Representation::box<Piece>(Value::Form::String, left, right);
}

bool areShort(const Value& left, const Value& right) { return size(left) + size(right) <= kShortBytes; }

// Reads a string from its start. The bytes of the open leaf come before the pieces that wait.
class Reader {
 public:
  explicit Reader(const Value& string) : waiting_{&pieceOf(string)} {}

  bool done() const { return open_.empty() && waiting_.empty(); }
  std::string_view bytes() const { return open_; }
  void skipBytes(size_t count) { open_.remove_prefix(count); }

  // Null while there are bytes.
  const Piece* piece() const { return open_.empty() ? waiting_.back() : nullptr; }
  void skipPiece() { waiting_.pop_back(); }
  void openPiece() {
    const Piece& next = *waiting_.back();
    skipPiece();
    open_ = next.bytes;
    if (!next.isLeaf()) waiting_.insert(waiting_.end(), {&pieceOf(next.right), &pieceOf(next.left)});
  }

 private:
  std::string_view open_;
  std::vector<const Piece*> waiting_;
};

}  // namespace

Value make(std::string bytes) { return Representation::box<Piece>(Value::Form::String, std::move(bytes)); }

Value join(const Value& left, const Value& right) {
  const Piece& first = pieceOf(left);
  const Piece& second = pieceOf(right);
  if (first.length == 0) return right;
  if (second.length == 0) return left;
  if (areShort(left, right)) return make(first.bytes + second.bytes);
  if (!first.isLeaf() && areShort(first.right, right)) return link(first.left, join(first.right, right));
  if (!second.isLeaf() && areShort(left, second.left)) return link(join(left, second.left), second.right);
  return link(left, right);
}

size_t size(const Value& string) { return pieceOf(string).length; }

std::string prefix(const Value& string, size_t count) {
  std::string text;
  text.reserve(std::min(count, size(string)));
  for (Reader reader(string); !reader.done() && text.size() < count; reader.skipBytes(reader.bytes().size())) {
    reader.openPiece();
    text += reader.bytes().substr(0, count - text.size());
  }
  return text;
}

int compare(const Value& left, const Value& right) {
  Reader a(left);
  Reader b(right);
  while (!a.done() && !b.done()) {
    if (!a.piece() && !b.piece()) {
      const size_t count = std::min(a.bytes().size(), b.bytes().size());
      if (const int order = a.bytes().compare(0, count, b.bytes(), 0, count)) return order < 0 ? -1 : 1;
      a.skipBytes(count);
      b.skipBytes(count);
    } else if (a.piece() == b.piece()) {
      a.skipPiece();
      b.skipPiece();
    } else {
      // Opening the longer one first finds the pieces that the two share.
      (!b.piece() || (a.piece() && a.piece()->length >= b.piece()->length) ? a : b).openPiece();
    }
  }
  if (size(left) == size(right)) return 0;
  return size(left) < size(right) ? -1 : 1;
}

}  // namespace opc::constant::rope
