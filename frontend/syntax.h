// The syntax tree of a file. It survives bad input: what could not be parsed is Invalid or marked `broken`,
// and has been reported already. Names are views of the text in Sources.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/source.h"
#include "support/id.h"
#include "types/operator.h"

namespace opc::syntax {

struct Identifier {
  std::string_view text;
  Span span;
};

enum class Form : uint8_t {
  Invalid,
  Name,
  // Literals are well formed; see literals.h.
  Integer,
  Float,
  Imaginary,
  Rune,
  String,
  Unknown,    // ?
  Paren,      // (operand)
  Unary,      // op operand
  Binary,     // left op right. A flat chain leans left without limit: walk it in a loop
  Selector,   // operand.Name
  Call,       // callee(arguments...); an argument may be a Keyword or a Generator
  Keyword,    // Name = value
  Index,      // operand[indices...]; an index may be a Slice
  Builder,    // [element clauses...]
  Generator,  // element clauses...: a Loop or a Batch, then any Loops and Bindings, and perhaps a Filter
  Loop,       // Name in extent
  Filter,     // if condition
  List,       // {items...}, in an attribute or an annotation
  Batch,      // the `...` of `for ...`
  Binding,    // Name := value
  Array,      // [elements...]
  Slice,      // start:stop:step, always with three children
  Omitted,    // a part of a Slice that is left out
};

// Whether a clause of a Builder or a Generator declares the Name that is its first child.
constexpr bool declaresName(Form form) { return form == Form::Loop || form == Form::Binding; }

// Children are in the order written above. But for the left spine of a Binary, depth is O(Limits::kNesting).
struct Expr {
  Form form;
  Operator op;
  uint32_t begin;
  uint32_t end;
  uint32_t firstChild;
  uint32_t childCount;
};
using ExprId = Id<Expr>;

// One name of a `const`. In a group, a line without values shares the expressions of the last line with them.
// A line with too few or too many values is reported by the parser; a name left without one has no `value`.
struct Const {
  Identifier name;
  ExprId type;
  ExprId value;
  uint32_t iota = 0;
  bool repeats = false;  // the expressions are those of an earlier line
  Span doc;              // the comment above; see docText
};

struct TypeDecl {
  Identifier name;
  ExprId set;  // A | B is a Binary
  Span doc;
};

struct Import {
  std::string path;
  Span span;
};

struct Assertion {  // `assert` and `require`
  ExprId condition;
  ExprId message;  // may be absent
};

// `A, B Float` gives two, which share their expressions; so do the names of a Parameter's or an Argument's group.
struct TypeParameter {
  Identifier name;
  bool variadic = false;  // Ts ...any
  ExprId set;
  ExprId defaultType;  // a List if it is variadic
  Span doc;
};

struct Dimension {
  ExprId size;       // may be Unknown
  ExprId axis;       // after @: a Name, or a literal with an optional sign
  bool run = false;  // size...
  bool each = false;
};

struct Shape {
  Span span;
  bool batched = false;  // starts with ...
  std::vector<Dimension> dimensions;
};

struct Argument {
  Identifier name;
  bool ref = false;
  bool optional = false;  // = nil
  ExprId length;          // the N of [N]T
  ExprId type;            // T, pkg.T or wide(T)
  std::optional<Shape> shape;
  Span doc;
};

struct Attribute {
  Identifier name;
  bool list = false;
  ExprId type;  // `type`, `shape`, `tensor` and `func` are Names like any other
  ExprId minimum;
  ExprId allowed;  // a List, or a type set
  ExprId defaultValue;
  Span doc;
};

// size name = value
struct SizeMember {
  Identifier name;
  ExprId value;
  Span doc;
};

struct Statement;
using Block = std::vector<Statement>;

struct Branch {
  ExprId condition;  // absent in the final `else`, and in a `for`
  Block body;
};

struct Statement {
  enum class Form : uint8_t {
    Bind,    // targets := values; the targets are Names
    Assign,  // targets = values
    If,      // an `else if` chain is flat
    Return,  // return values
    Update,  // target op= value, with one of each
    Var,     // var targets type[sizes] = values; the targets are Names, and it has a type or values, or both
    For,     // for target in value { }; the block is its one branch
    Break,
    Continue,
  };
  Form form;
  Span span;
  std::vector<ExprId> targets;
  std::vector<ExprId> values;
  std::vector<Branch> branches;
  Operator op = Operator::Add;
  ExprId type;
  std::vector<ExprId> sizes;

  // Whether its targets are new names.
  bool declares() const { return form == Form::Bind || form == Form::Var || form == Form::For; }
};

struct Parameter {
  Identifier name;
  ExprId type;
};

struct Func {
  Identifier name;
  std::vector<TypeParameter> typeParameters;
  std::vector<Parameter> parameters;
  ExprId result;
  Block body;
  bool broken = false;  // it has a syntax error, so only its name counts
  Span doc;
};

struct Annotation {
  Identifier name;
  std::vector<ExprId> arguments;  // may be Keywords
};

struct Op {
  Identifier name;
  std::vector<Annotation> annotations;
  std::vector<TypeParameter> typeParameters;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<Attribute> attributes;
  std::vector<Assertion> requirements;
  std::vector<SizeMember> sizes;
  Block body;           // empty if the kernel is written by hand
  bool broken = false;  // it has a syntax error, so only its name counts
  Span doc;             // above the annotations, or between them and `op`
};

// Each list is in source order.
struct File {
  FileId id;
  std::string_view text;
  std::optional<Identifier> package;
  Span doc;
  std::vector<Import> imports;
  std::vector<Const> consts;
  std::vector<TypeDecl> types;
  std::vector<Func> funcs;
  std::vector<Op> ops;
  std::vector<Assertion> assertions;
  // A syntax error may have swallowed a declaration, so an undefined name proves nothing.
  bool lostDeclarations = false;

  Store<Expr> exprs;
  std::vector<ExprId> childIds;

  const Expr& operator[](ExprId expr) const { return exprs[expr]; }
  std::span<const ExprId> children(ExprId expr) const {
    return std::span(childIds).subspan(exprs[expr].firstChild, exprs[expr].childCount);
  }
  Span spanOf(ExprId expr) const { return {id, exprs[expr].begin, exprs[expr].end}; }
  std::string_view textOf(ExprId expr) const {
    return text.substr(exprs[expr].begin, exprs[expr].end - exprs[expr].begin);
  }
  Identifier identifierOf(ExprId name) const { return {textOf(name), spanOf(name)}; }
};

}  // namespace opc::syntax
