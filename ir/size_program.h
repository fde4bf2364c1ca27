// What the host computes of a call before any kernel: its requirements and its sizes, lists and reductions included.
// runtime/size_program.h has the form in which a library holds it, and says what each node means.
#pragma once

#include <string>
#include <vector>

#include "consteval/fit.h"
#include "support/id.h"
#include "types/operator.h"

namespace opc::ir {

struct SizeNode;
using SizeId = Id<SizeNode>;

struct SizeNode {
  enum class Form : uint8_t {
    Unknown,
    Constant,
    Size,
    Attribute,
    Input,
    Arithmetic,  // `op`, which the runtime knows for int64s
    // These three are generated functions, of operands that have `operandKinds`.
    Apply,
    Convert,
    Bitcast,
    Select,
    Index,
    Carried,
    Fold,
    Require,
    Shown,
    Provided,
    Length,
    Item,
    BoundList,
    AttributeList,
    InputList,
    Table,
    Build,
  };
  Form form;
  Kind kind = Kind::Int64;  // of a list, that of its items
  Operator op{};
  int64_t number = 0;
  std::vector<SizeId> operands;
  std::vector<Kind> operandKinds;
  std::string text;
  constant::Table table;
  SizeId scope;  // the innermost Index that it varies with
};

struct SizeProgram {
  // A further size or attribute of the kernel.
  struct Result {
    SizeId node;
    bool isSize;
    std::string name;
  };

  Store<SizeNode> nodes;  // none if every size is a name or a constant, and nothing is required
  std::vector<SizeId> requirements;
  std::vector<std::vector<SizeId>> shapes;  // by argument and declared dimension; a list for a run or an `each`
  std::vector<Result> results;              // Signature::sizeLists come first
  // Those of the requirements that the kernel's preconditions do not repeat.
  std::vector<SizeId> ownRequirements;
  bool always = false;  // it runs in every call, and not only where something is unknown
};

}  // namespace opc::ir
