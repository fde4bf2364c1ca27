// Checks one call of a func or an op. The callee has been checked already, so its body is not looked at again.
#pragma once

#include <unordered_map>
#include <vector>

#include "check/expr_checker.h"

namespace opc::check {

class CallChecker {
 public:
  CallChecker(ExprChecker& caller, const Callable& callee, Span span);

  // One operand for each output; none after a fault.
  std::vector<Operand> check(std::span<const ExprId> typeArguments, std::span<const ExprId> arguments);
  // The same for inputs that have been checked.
  std::vector<Operand> check(std::span<const Operand> inputs);

 private:
  // calls.cc
  std::vector<Operand> checkMatched(size_t namedTypes);
  bool isCallable();
  bool matchArguments(std::span<const ExprId> typeArguments, std::span<const ExprId> arguments);
  bool matchKeyword(ExprId keyword);
  bool inferType(size_t attribute, std::span<const size_t> inputsOfType);
  Kind carryThrough(size_t attribute, std::span<const size_t> inputsOfType);
  Callable::Key key() const;
  bool convertInputs();
  Operand callFunc();
  std::optional<Operand> foldFunc();
  TermId funcResult(const Instantiation& instance, TermIds operands, TermIds batch);
  void inheritSinks();
  bool isWeak(const Argument& output) const;

  // op_calls.cc
  std::vector<Operand> callOp();
  bool bindAttribute(size_t number);
  TermId positionOfText(const Attribute& attribute, const Operand& text);
  bool checkAttributeBounds(const Attribute& attribute, const Operand& value, TermId index = {});
  bool bindInputs();
  bool solveSize(TermId size, TermId value);
  std::optional<int64_t> constantAxis(const std::string& written);
  bool checkInputSizes();
  bool checkRequirements();
  // Moves a dimension between its declared place and the one that `@axis` gives it.
  TermId moveAxis(TermId array, const Argument& argument, bool toDeclared, Span span);
  // Copies a uniform expression of the callee.
  TermId import(TermId root);

  // passed_lists.cc. A list attribute is passed as a vector whose items `elementAt` finds, and finds uniform.
  TermId defaultList(const Attribute& attribute);
  TermId passedList(const Attribute& attribute, Operand list, const std::string& role);
  bool checkListBounds(const Attribute& attribute, TermId list, Span span);

  ExprChecker& c_;
  GraphBuilder& graph_;
  const Callable& callee_;
  const Signature& signature_;
  Span span_;
  std::vector<Operand> inputs_;      // nil where none is given
  std::vector<Operand> attributes_;  // likewise; types are filled in as they are inferred
  const Instantiation* instance_ = nullptr;
  ByName<size_t> keywords_;  // attributes are numbered first, then inputs
  Graph::Call call_{};
  TermIds operands_;
  std::unordered_map<TermId, TermId> imported_;
};

}  // namespace opc::check
