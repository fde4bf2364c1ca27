#include "check/declarations.h"

#include <fmt/format.h>

#include "check/dependencies.h"
#include "check/division_comments.h"
#include "check/gradients.h"
#include "check/instantiate.h"
#include "check/passed_bodies.h"
#include "check/plain_constants.h"
#include "check/signatures.h"
#include "check/unused_inputs.h"
#include "diagnostics/codes/constant.h"

namespace opc::check {
namespace {

using Of = Symbol::Of;
using State = Symbol::State;
using Test = PassedBodies::Test;

class Declarations {
 public:
  Declarations(Run& run, Module& module) : run_(run), module_(module), file_(*module.file) {}

  void check(Fingerprints* passed) {
    module_.sets.resize(file_.types.size());
    module_.funcs.resize(file_.funcs.size());
    module_.ops.resize(file_.ops.size());
    module_.names.reserve(file_.consts.size() + file_.types.size() + file_.funcs.size() + file_.ops.size());
    for (uint32_t i = 0; i < module_.imports.size(); ++i) {
      if (module_.imports[i] != nullptr) declare({.of = Of::Import, .state = State::Valid, .index = i});
    }
    declareAll(Of::Const, file_.consts.size());
    declareAll(Of::Type, file_.types.size());
    declareAll(Of::Func, file_.funcs.size());
    declareAll(Of::Op, file_.ops.size());
    findGradientOps(module_);
    if (passed != nullptr && !file_.ops.empty()) {
      bodies_ = std::make_shared<PassedBodies>(run_, module_, *passed);
      if (run_.record != nullptr) run_.record->completeAt = [bodies = bodies_](Span at) { bodies->catchUpAt(at); };
    }
    DivisionComments comments;
    run_.divisionComments = &comments;
    // Gradients come first, so that a call of their op can tell whether they serve it.
    for (const std::string_view name : module_.gradientOps) {
      if (const SymbolId id = module_.find(name)) visit(id);
    }
    for (uint32_t i = 0; i < module_.symbols.size() && !run_.stopped; ++i) visit({i});
    run_.divisionComments = nullptr;
    if (!run_.stopped) checkUseOfInputs(comments.report(run_, module_));
    for (const syntax::Assertion& assertion : file_.assertions) {
      if (!run_.stopped) checkAssertion(assertion);
    }
    publish();
    addGradients(run_, module_, bodies_.get());
  }

 private:
  // A symbol that is being visited, and the part of `dependencies_` that is its own. The last is visited first.
  struct Step {
    SymbolId id;
    size_t begin;
    size_t unvisitedEnd;
  };

  void declareAll(Of of, size_t count) {
    for (uint32_t i = 0; i < count; ++i) declare({.of = of, .index = i});
  }

  void declare(Symbol symbol) {
    const syntax::Identifier name = module_.nameOf(symbol);
    const SymbolId id = module_.symbols.add(std::move(symbol));
    if (name.text == "_") return;
    const auto [entry, fresh] = module_.names.insert(id);
    if (fresh) return;
    const Span other = module_.nameOf(module_.symbols[*entry]).span;
    if (name.span < other) {
      module_.names.erase(entry);
      module_.names.insert(id);
    }
    run_.diagnostics.add(declaredTwice({name.text, std::max(name.span, other)}, std::min(name.span, other)));
  }

  // Depth first, on a stack of its own.
  void visit(SymbolId root) {
    if (module_.symbols[root].state == State::Waiting) enter(root);
    while (!path_.empty() && !run_.stopped) {
      Step& step = path_.back();
      if (step.unvisitedEnd == step.begin) {
        Symbol& symbol = module_.symbols[step.id];
        if (symbol.state == State::Visiting) {
          symbol.state =
              checkSymbol(step.id, std::span(dependencies_).subspan(step.begin)) ? State::Valid : State::Invalid;
        }
        dependencies_.resize(step.begin);
        path_.pop_back();
        continue;
      }
      const SymbolId next = dependencies_[--step.unvisitedEnd];
      if (module_.symbols[next].state == State::Waiting) {
        enter(next);
      } else if (module_.symbols[next].state == State::Visiting) {
        reportCycle(next, step.id);
      }
    }
  }

  bool foldsPlainly(Symbol& symbol) const {
    return symbol.of == Of::Const && foldPlainConstant(module_, *run_.target, symbol);
  }

  void enter(SymbolId id) {
    Symbol& symbol = module_.symbols[id];
    // Most constants name only earlier ones, and only a fingerprint needs to know which.
    symbol.state = !bodies_ && foldsPlainly(symbol) ? State::Valid : State::Visiting;
    if (symbol.state == State::Valid) return;
    const size_t begin = dependencies_.size();
    appendDependencies(module_, symbol, dependencies_);
    path_.push_back({id, begin, dependencies_.size()});
  }

  void reportCycle(SymbolId first, SymbolId last) {
    Symbol& symbol = module_.symbols[first];
    const syntax::Identifier name = module_.nameOf(symbol);
    Diagnostic& fault =
        run_.diagnostics.report(name.span, code::kReferenceCycle, fmt::format("`{}` refers to itself", name.text));
    if (first != last) fault.related(module_.nameOf(module_.symbols[last]).span, "through this");
    if (symbol.of == Of::Func || symbol.of == Of::Op) fault.note("calls are inlined, so there is no recursion");
    symbol.state = State::Invalid;
  }

  bool checkSymbol(SymbolId id, std::span<const SymbolId> dependencies) {
    Symbol& symbol = module_.symbols[id];
    const bool skipsBody = bodies_ && bodies_->skips(id, dependencies);
    if (foldsPlainly(symbol)) return true;
    Findings findings;
    ExprChecker checker(run_, module_, findings, Place::Constant);
    Callable* callable = nullptr;
    if (symbol.of == Of::Const) {
      checkConst(checker, file_.consts[symbol.index], symbol);
    } else if (symbol.of == Of::Type) {
      module_.sets[symbol.index] = checker.typeSet(file_.types[symbol.index].set).value_or(TypeSet{});
    } else if (symbol.of == Of::Func) {
      const syntax::Func& func = file_.funcs[symbol.index];
      if (func.broken) return false;
      callable = &(module_.funcs[symbol.index] = {&module_, &func, declareFunc(checker, func)});
    } else {
      if (file_.ops[symbol.index].broken) return false;
      callable = &(module_.ops[symbol.index] = {&module_, nullptr, declareOp(checker, file_.ops[symbol.index])});
    }
    findings.flush(run_);
    if (findings.errors() > 0 || callable == nullptr) return findings.errors() == 0;
    callable->attributes = AttributeIndex(callable->signature);
    if (callable->func != nullptr) return instantiateFunc(run_, module_, *callable);
    return skipsBody || checkBody(id, *callable);
  }

  bool checkBody(SymbolId id, Callable& op) {
    // A comment that may be a division is judged later.
    const auto doubts = [&] { return run_.findings + run_.divisionComments->size(); };
    const size_t before = doubts();
    const bool isValid = instantiateOp(run_, module_, op, file_.ops[module_.symbols[id].index]);
    if (bodies_ && isValid && doubts() == before) bodies_->notePassed(id, Test::Body);
    return isValid;
  }

  // A gradient's inputs are those of its forward op, whether it needs them or not.
  void checkUseOfInputs(const std::set<const Callable*>& faulty) {
    for (SymbolId id{0}; id.index < module_.symbols.size(); ++id.index) {
      const Symbol& symbol = module_.symbols[id];
      if (symbol.of != Of::Op || symbol.state != State::Valid) continue;
      const Callable& op = module_.ops[symbol.index];
      if (!op.signature.hasBody || faulty.contains(&op) || module_.gradientOps.contains(op.signature.name)) continue;
      if (bodies_ && bodies_->hasPassed(id, Test::UseOfInputs)) continue;
      const bool warned = warnOfUnusedInputs(file_, file_.ops[symbol.index], op.signature, run_.diagnostics);
      if (bodies_ && !warned) bodies_->notePassed(id, Test::UseOfInputs);
    }
  }

  static void checkConst(ExprChecker& checker, const syntax::Const& declaration, Symbol& symbol) {
    checker.iota = declaration.iota;
    const Kind kind = declaration.type ? checker.type(declaration.type) : Kind::Invalid;
    Operand x = checker.foldedValue(declaration.value, "the value of a `const`");
    if (declaration.type && !x.invalid())
      x = checker.assign(checker.ofConstant(x.span, x.kind, x.value), kind, "the value");
    symbol.kind = x.kind;
    symbol.value = x.mode == Mode::Value ? *checker.graph.exact(x.term) : x.value;
    if (declaration.repeats) checker.findings.relate(declaration.name.span, "this line repeats it");
  }

  void checkAssertion(const syntax::Assertion& assertion) {
    Findings findings;
    ExprChecker checker(run_, module_, findings, Place::Constant);
    const Operand holds =
        checker.assign(checker.constantValue(assertion.condition, "an `assert`"), Kind::Bool, "an `assert`");
    const std::optional<std::string> message = checker.message(assertion);
    if (!holds.invalid() && message && !holds.value.asBool()) {
      findings.report(holds.span, code::kAssertFailed, *message).label("false");
    }
    findings.flush(run_);
  }

  void publish() {
    Package& package = module_.package;
    if (run_.keepBodies) package.constants.reserve(file_.consts.size());
    for (const Symbol& symbol : module_.symbols) {
      if (symbol.state != State::Valid || (symbol.of == Of::Const && !run_.keepBodies)) continue;
      const std::string_view name = module_.nameOf(symbol).text;
      if (name == "_") continue;
      if (symbol.of == Of::Const) package.constants.push_back({name, symbol.kind, symbol.value});
      if (symbol.of != Of::Op) continue;
      const Callable& callable = module_.ops[symbol.index];
      Op& op = package.ops.emplace_back(Op{callable.signature});
      for (const auto& entry : callable.instances) op.instances.push_back(entry.second);
    }
  }

  Run& run_;
  Module& module_;
  const syntax::File& file_;
  std::vector<Step> path_;
  std::vector<SymbolId> dependencies_;  // of each step in turn
  std::shared_ptr<PassedBodies> bodies_;
};

}  // namespace

void checkDeclarations(Run& run, Module& module, Fingerprints* passed) { Declarations(run, module).check(passed); }

}  // namespace opc::check
