#include "check/call_folder.h"

#include <fmt/format.h>

#include "check/expr_checker.h"
#include "check/instantiate.h"
#include "consteval/print.h"

namespace opc::check {
namespace {

constexpr int kDeepest = 400;  // nested expressions, over all calls on the stack

std::string keyOf(const CallFolder::Request& request) {
  std::string key = fmt::format("{}", fmt::ptr(request.callee));
  for (const Operand& type : request.types) key += fmt::format(" {}{}", name(type.kind), type.weak ? "?" : "");
  for (const Operand& x : request.arguments) {
    using enum constant::Value::Form;
    if (x.value.form() != Rational && x.value.form() != Boolean) return {};
    key += ' ' + constant::exactText(x.value, x.kind);
  }
  constexpr size_t kLongest = 256;
  return key.size() <= kLongest ? key : std::string();
}

// As a builtin does, a generic func of the prelude computes exactly with typed constants too, and rounds once.
Operand foldExactly(ExprChecker& checker, CallFolder::Request request) {
  const Callable& callee = *request.callee;
  const Operand resultType = typeOf(callee, callee.signature.outputs[0], request.types);
  for (Operand& type : request.types) type.weak = true;
  for (Operand& x : request.arguments) x.kind = untypedOf(x.kind);
  const Operand exact = checkFuncBody(checker, callee, request.types, request.arguments);
  const bool rounds = exact.isConstant() && exact.isUntyped() && !resultType.weak;
  return rounds ? checker.fitConstant(exact, resultType.kind, false) : exact;
}

}  // namespace

Folded CallFolder::fold(ExprChecker& caller, Request request) {
  std::string key = keyOf(request);
  Frame frame{std::move(request), std::move(key)};
  if (caller.folder != nullptr) return caller.folder->nested(std::move(frame), caller.depth() + 2);
  return CallFolder(caller.run).outermost(std::move(frame));
}

Folded CallFolder::outermost(Frame frame) {
  frames_.push_back(std::move(frame));
  while (true) {
    suspended_ = false;
    Folded result = checkTopFrame();
    if (suspended_) continue;
    if (frames_.empty()) return result;
    frames_.back().finished.push_back(std::move(result));
  }
}

Folded CallFolder::nested(Frame frame, int depth) {
  if (suspended_) return {};
  Frame& caller = frames_.back();
  if (caller.replayed == caller.finished.size()) {
    frames_.push_back(std::move(frame));
    suspended_ = depth_ + depth > kDeepest;
    depth_ += depth;
    Folded result = suspended_ ? Folded{} : checkTopFrame();
    depth_ -= depth;
    if (suspended_) return {};
    caller.finished.push_back(std::move(result));
  }
  return caller.finished[caller.replayed++];
}

// Pops the frame, unless the folder suspends.
Folded CallFolder::checkTopFrame() {
  Frame& frame = frames_.back();
  if (const auto found = run_.folded.find(frame.key); found != run_.folded.end()) {
    frames_.pop_back();
    return found->second;
  }
  frame.replayed = 0;
  Findings findings;
  ExprChecker checker(run_, *frame.request.callee->module, findings, Place::Func);
  checker.folder = this;
  const Request& request = frame.request;
  const Operand value = request.callee->module->inPrelude && !request.types.empty()
                            ? foldExactly(checker, request)
                            : checkFuncBody(checker, *request.callee, request.types, request.arguments);
  if (suspended_) return {};
  Folded result{.problem = findings.worst(), .operations = checker.graph.instance.operations};
  if (value.isConstant()) result.result = Constant{{}, value.kind, value.value};
  if (!frame.key.empty()) run_.folded.emplace(std::move(frame.key), result);
  frames_.pop_back();
  return result;
}

}  // namespace opc::check
