// The formatter's second half: lines, their indentation, and comments. The author's line ends stay, since they decide
// where a statement ends, what a comment documents, and what an `allow` comment covers.
#include "frontend/format.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/allow.h"
#include "diagnostics/codes/source.h"
#include "frontend/format_spacing.h"
#include "frontend/parse.h"
#include "support/limits.h"

namespace opc::syntax {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kIndent = 4;
constexpr size_t kCommentGap = 2;
// Nothing is aligned further right, or one long line would make the output grow quadratically.
constexpr size_t kLastAlignedColumn = 100;

struct TooLarge {};

// Lines of text, with the comments at the ends of neighbouring lines aligned.
class Page {
 public:
  bool empty() const { return text_.empty(); }
  size_t column() const { return column_; }

  void startLine(size_t indent, bool afterBlankLine) {
    if (!empty()) write(afterBlankLine ? "\n\n" : "\n");
    indent_ = indent;
    write(std::string(indent, ' '));
  }

  void write(std::string_view text) {
    append(text_, text);
    for (const char c : text) {
      if (c == '\n') {
        ++line_;
        column_ = 0;
      } else if ((c & 0xC0) != 0x80) {  // not within a character
        ++column_;
      }
    }
  }

  // Drops the characters of `blanks` before each line end, and at the end.
  void writeTrimmed(std::string_view text, std::string_view blanks) {
    for (;;) {
      const size_t end = text.find('\n');
      write(text.substr(0, text.substr(0, end).find_last_not_of(blanks) + 1));
      if (end == kNowhere) return;
      write("\n");
      text.remove_prefix(end + 1);
    }
  }

  // What is written next is the comment that ends this line.
  void startEndComment() { comments_.push_back({text_.size(), line_, indent_, column_}); }

  std::string finish() const {
    std::string aligned;
    size_t copied = 0;
    for (auto first = comments_.begin(); first != comments_.end();) {
      auto last = first + 1;
      while (last != comments_.end() && areAligned(last[-1], *last)) ++last;
      const size_t column = std::ranges::max_element(first, last, {}, &EndComment::column)->column + kCommentGap;
      for (; first != last; copied = first++->offset) {
        append(aligned, std::string_view(text_).substr(copied, first->offset - copied));
        aligned.append(column - first->column, ' ');
      }
    }
    append(aligned, std::string_view(text_).substr(copied));
    if (!empty()) append(aligned, "\n");
    return aligned;
  }

 private:
  struct EndComment {
    size_t offset;
    size_t line;
    size_t indent;
    size_t column;
  };

  static bool areAligned(const EndComment& above, const EndComment& below) {
    return above.line + 1 == below.line && above.indent == below.indent &&
           std::max(above.column, below.column) <= kLastAlignedColumn;
  }

  static void append(std::string& text, std::string_view more) {
    if (text.size() + more.size() > Limits::kFileBytes) throw TooLarge{};
    text += more;
  }

  std::string text_;
  std::vector<EndComment> comments_;
  size_t line_ = 0;
  size_t indent_ = 0;
  size_t column_ = 0;
};

class Layout {
 public:
  explicit Layout(const File& file) : text_(file.text), tokens_(spaceTokens(file)) {}

  std::string run() {
    for (size_t i = 0; i < tokens_.size(); ++i) {
      writeGap(tokens_[i]);
      if (tokens_[i].role != Role::End) writeToken(tokens_[i], tokens_[i + 1]);
    }
    return page_.finish();
  }

 private:
  // The file, a block or a pair of brackets.
  struct Frame {
    size_t outer = 0;  // the indentation of its closer
    size_t inner = 0;
    bool isBlock = true;
    bool hangs = false;  // its lines are aligned with what follows the opener
  };

  static bool opens(Role role) { return role == Role::OpenBlock || role == Role::OpenBracket; }
  static bool closes(Role role) { return role == Role::CloseBlock || role == Role::CloseBracket; }

  // Of a line that starts with the token, unless that is a closer, and of the comments above it.
  size_t indentOf(const SpacedToken& token) const {
    const Frame& frame = frames_.back();
    const bool continues = frame.isBlock ? !token.startsStatement && token.role != Role::CloseBlock
                                         : !frame.hangs && previous_ == Role::Joiner;
    return frame.inner + (continues ? kIndent : 0);
  }

  void startLine(size_t indent, bool afterBlankLine) {
    page_.startLine(indent, afterBlankLine);
    indent_ = indent;
  }

  // Such a line is not split, or the comment would cover only a part of it.
  bool hasAllowComment(const SpacedToken& token) {
    if (!lines_) lines_.emplace(text_);
    if (const uint32_t line = lines_->lineOf(token.begin); line != askedLine_) {
      askedLine_ = line;
      askedLineAllows_ = !codesAllowedAt(*lines_, line).empty();
    }
    return askedLineAllows_;
  }

  // Writes the comments before the token, and the line end or space that precedes it.
  void writeGap(const SpacedToken& token) {
    size_t lineEnds = page_.empty() ? 1 : 0;  // since the last token or comment
    bool hasLineEnd = false;
    bool hasComment = false;
    for (size_t at = token.gap; at < token.begin;) {
      if (text_[at] != '/') {
        lineEnds += text_[at++] == '\n' ? 1 : 0;
        continue;
      }
      const bool isBlock = text_[at + 1] == '*';
      const size_t end = isBlock ? text_.find("*/", at + 2) + 2 : std::min(text_.find('\n', at), text_.size());
      if (lineEnds > 0) {
        startLine(indentOf(token), lineEnds > 1 && (hasComment || !opens(previous_)));
      } else if (!isBlock) {
        page_.startEndComment();
      } else if (hasComment || previous_ != Role::OpenBracket) {
        page_.write(" ");
      }
      page_.writeTrimmed(text_.substr(at, end - at), " \t\r");
      hasLineEnd = hasLineEnd || lineEnds > 0;
      hasComment = true;
      lineEnds = 0;
      at = end;
    }
    if (token.role == Role::End) return;
    if (lineEnds > 0 || (token.needsOwnLine && !hasLineEnd && !hasAllowComment(token))) {
      // A blank line below a comment says that the comment is not about what follows.
      const bool keepsBlankLine = hasComment || (!opens(previous_) && !closes(token.role));
      startLine(closes(token.role) ? frames_.back().outer : indentOf(token), lineEnds > 1 && keepsBlankLine);
    } else if (token.spaced || (hasComment && token.role != Role::Separator && token.role != Role::CloseBracket)) {
      page_.write(" ");
    }
  }

  void writeToken(const SpacedToken& token, const SpacedToken& next) {
    page_.writeTrimmed(text_.substr(token.begin, token.end - token.begin), "\r");  // a raw string has lines
    previous_ = token.role;
    if (token.role == Role::OpenBlock) {
      const size_t outer = frames_.back().inner;
      frames_.push_back({outer, outer + kIndent});
    } else if (token.role == Role::OpenBracket) {
      const bool hangs = !next.startsLine && page_.column() <= kLastAlignedColumn;
      frames_.push_back({indent_, hangs ? page_.column() : indent_ + kIndent, false, hangs});
    } else if (closes(token.role)) {
      indent_ = frames_.back().outer;
      frames_.pop_back();
    }
  }

  std::string_view text_;
  std::vector<SpacedToken> tokens_;
  Page page_;
  std::vector<Frame> frames_ = {Frame{}};
  Role previous_ = Role::Other;
  size_t indent_ = 0;  // of this line, or of the one that opened the bracket closed last on it
  std::optional<Lines> lines_;
  uint32_t askedLine_ = 0;
  bool askedLineAllows_ = false;
};

}  // namespace

std::optional<std::string> formatFile(const Sources& sources, FileId id, Diagnostics& diagnostics) {
  const size_t errorsBefore = diagnostics.errorCount();
  const File file = parseFile(sources, id, diagnostics);
  if (diagnostics.errorCount() > errorsBefore) return std::nullopt;
  try {
    return Layout(file).run();
  } catch (const TooLarge&) {
    diagnostics.report(
        {id}, code::kLimitExceeded,
        fmt::format("once formatted, the file would be larger than the limit of {} MiB", Limits::kFileBytes >> 20));
    return std::nullopt;
  }
}

}  // namespace opc::syntax
