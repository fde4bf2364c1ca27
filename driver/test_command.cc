// `opc test`: compares every instantiation of every op with the reference evaluator.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "diagnostics/codes/lower.h"
#include "driver/commands.h"
#include "driver/kernel_environment.h"
#include "driver/test_compare.h"
#include "driver/test_generate.h"
#include "driver/test_gradient.h"
#include "driver/test_report.h"
#include "lower/lower.h"
#include "runtime/simd/isa.h"
#include "signature/gradient.h"
#include "support/files.h"

namespace opc::driver {
namespace {

constexpr int kSecondsPerCall = 30;

// Values of OPC_ISA: every set that this machine has, up to the one that the environment allows.
std::vector<std::string> instructionSetsOf(const Target& target) {
  if (&target != &hostTarget() || OPC_SIMD_X86 == 0) return {""};
  std::vector<std::string> names;
  for (int isa = 0; isa <= static_cast<int>(simd::chosenIsa()); ++isa)
    names.emplace_back(simd::name(static_cast<simd::Isa>(isa)));
  return names;
}

// An op's inputs depend only on the seed and on its own name and signature, not on what else is tested.
uint64_t seedOf(uint64_t seed, std::string_view op, size_t kernel) {
  for (char c : op) seed = Random(seed + static_cast<unsigned char>(c)).bits();
  return seed + kernel;
}

struct Tally {
  bool passed = true;
  int64_t calls = 0;
  int64_t errors = 0;  // calls that had to fail
  int64_t values = 0;
  int64_t derivatives = 0;  // that finite differences confirm
};

class Tester {
 public:
  Tester(Session& session, const TestOptions& options, const ir::Module& module, const std::vector<std::string>& isas)
      : session_(session),
        options_(options),
        module_(module),
        isas_(isas),
        native_(module, {.kernels = {&session.target(), codegen::InstructionSets::Allowed}}) {}

  // It stops at an op's first failure.
  Tally test(size_t op, std::span<const ir::Op> forwards) {
    constexpr size_t kGroup = 8;  // instantiations to a process
    Tally tally;
    const size_t count = module_.ops[op].kernels.size();
    for (size_t first = 0; first < count && tally.passed; first += kGroup) {
      std::deque<Exam> exams;
      for (size_t kernel = first; kernel < std::min(first + kGroup, count); ++kernel) {
        Exam& exam = exams.emplace_back(Subject(module_, op, kernel));
        Random random(seedOf(options_.seed, exam.subject.signature.name, kernel));
        const Effort effort = kernel == options_.seed % count ? Effort::Large : Effort::Usual;
        exam.trials = generateTrials(exam.subject, random, options_.quick ? Effort::Quick : effort);
      }
      tally.passed = hold(exams, tally) && compareWithSlopes(exams, forwards, tally);
    }
    if (tally.passed && !forwards.empty() && tally.derivatives == 0) {
      const Signature& signature = module_.ops[op].signature;
      session_.diagnostics
          .report(signature.span, code::kTestFailed,
                  fmt::format("no derivative of {} could be compared with finite differences", signature.name))
          .note("for small inputs, the forward op fails, gives NaN or is not smooth");
      tally.passed = false;
    }
    return tally;
  }

 private:
  struct Exam {
    explicit Exam(Subject examined) : subject(std::move(examined)) {}

    Subject subject;
    std::vector<Trial> trials;
    int64_t compared = 0;
  };

  bool hold(std::deque<Exam>& exams, Tally& tally) {
    std::vector<NativeCall> calls;
    for (const Exam& exam : exams) {
      for (const Trial& trial : exam.trials) calls.push_back(callOf(exam.subject, trial));
    }
    for (const std::string& isa : isas_) {
      const CallOptions how{.isa = isa, .seconds = kSecondsPerCall};
      const std::vector<NativeResult> results = native_.call(calls, how);
      auto result = results.begin();
      for (Exam& exam : exams) {
        for (const Trial& trial : exam.trials) {
          const Verdict verdict = judge(exam.subject, trial, *result);
          if (!verdict.difference.empty()) {
            reportDifference(exam.subject, shrink(exam.subject, {trial, verdict.difference}, native_, how), isa);
            return false;
          }
          exam.compared += verdict.compared;
          ++tally.calls;
          tally.values += verdict.compared;
          tally.errors += (result++)->status == NativeResult::Status::Ok ? 0 : 1;
        }
      }
    }
    const auto idle = std::find_if(exams.begin(), exams.end(), [](const Exam& exam) { return exam.compared == 0; });
    if (idle != exams.end()) reportNothingCompared(*idle);
    return idle == exams.end();
  }

  bool compareWithSlopes(const std::deque<Exam>& exams, std::span<const ir::Op> forwards, Tally& tally) {
    for (const ir::Op& forward : forwards) {
      for (const Exam& exam : exams) {
        Random random(seedOf(options_.seed, forward.signature.name, 0));
        const SlopeVerdict verdict = compareSlopes(exam.subject, forward, exam.trials, random);
        tally.derivatives += verdict.compared;
        if (verdict.difference.empty()) continue;
        Diagnostic& diagnostic =
            report(exam.subject, fmt::format("{} is not the gradient of {}: {}", exam.subject.signature.name,
                                             forward.signature.name, verdict.difference));
        showCall(diagnostic, exam.subject, verdict.trial, {options_.file.string(), &session_.target(), ""});
        return false;
      }
    }
    return true;
  }

  Diagnostic& report(const Subject& subject, std::string message) {
    Diagnostic& diagnostic = session_.diagnostics.report(subject.signature.span, code::kTestFailed, std::move(message));
    const std::string instantiation = describeInstantiation(subject);
    return instantiation.empty() ? diagnostic : diagnostic.note("when " + instantiation);
  }

  void reportDifference(const Subject& subject, const Failure& failure, const std::string& isa) {
    Diagnostic& diagnostic =
        report(subject, fmt::format("the {} kernel of {} is wrong: {}", isa.empty() ? session_.target().name : isa,
                                    subject.signature.name, failure.difference));
    showCall(diagnostic, subject, failure.trial, {options_.file.string(), &session_.target(), isa});
  }

  void reportNothingCompared(const Exam& exam) {
    Diagnostic& diagnostic =
        report(exam.subject, fmt::format("no result of {} could be compared", exam.subject.signature.name));
    const auto succeeds = [](const Trial& trial) {
      return trial.expected.status == reference::Outcome::Status::Succeeds;
    };
    const auto explained = std::find_if(exam.trials.begin(), exam.trials.end(),
                                        [](const Trial& trial) { return !trial.expected.messages.empty(); });
    if (std::any_of(exam.trials.begin(), exam.trials.end(), succeeds)) {
      diagnostic.note("in every call, it gives no element or rounding could give almost any value");
    } else if (explained != exam.trials.end()) {
      diagnostic.note(fmt::format("every call fails, as in: {}", fmt::join(explained->expected.messages[0], "...")));
    } else {
      diagnostic.note("no arguments were found that meet its requirements and are small enough to evaluate");
    }
  }

  Session& session_;
  const TestOptions& options_;
  const ir::Module& module_;
  const std::vector<std::string>& isas_;
  NativeModule native_;
};

// The ops that were asked for and have a body.
check::Package chooseOps(Session& session, const check::Package& whole, const TestOptions& options) {
  for (const std::string& name : options.ops) {
    if (std::none_of(whole.ops.begin(), whole.ops.end(),
                     [&](const check::Op& op) { return op.signature.name == name; })) {
      throw EnvironmentError(fmt::format("{} has no op named {}", options.file.string(), name));
    }
  }
  check::Package chosen{.name = whole.name, .doc = whole.doc};
  for (const check::Op& op : whole.ops) {
    const std::string& name = op.signature.name;
    if (!options.ops.empty() && std::find(options.ops.begin(), options.ops.end(), name) == options.ops.end()) continue;
    if (op.signature.hasBody) {
      chosen.ops.push_back(op);
    } else {
      session.print(fmt::format("skip  {}: it has no body\n", name));
    }
  }
  return chosen;
}

// The ops with a body whose gradient this is.
check::Package forwardsOf(const check::Package& whole, const std::string& gradient) {
  check::Package forwards{.name = whole.name};
  for (const check::Op& op : whole.ops) {
    if (op.signature.hasBody && gradientName(op.signature) == gradient) forwards.ops.push_back(op);
  }
  return forwards;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

void testCommand(Session& session, const TestOptions& options) {
  checkIsaVariable();
  checkThreadsVariable();
  const Session::Checked checked = session.checkFile(options.file);
  if (session.failed()) return;
  const ir::Module module = lower::lowerPackage(chooseOps(session, *checked.package, options), checked.file,
                                                session.sources, session.diagnostics);
  if (session.failed()) return;

  std::vector<std::string> rows;
  if (!module.ops.empty()) {
    const std::vector<std::string> isas = instructionSetsOf(session.target());
    Tester tester(session, options, module, isas);
    session.print(fmt::format("on {}{}, with seed {}\n", session.target().name,
                              isas[0].empty() ? "" : fmt::format(" ({})", fmt::join(isas, ", ")), options.seed));
    for (size_t op = 0; op < module.ops.size(); ++op) {
      const std::string& name = module.ops[op].signature.name;
      const ir::Module forwards =
          lower::lowerPackage(forwardsOf(*checked.package, name), checked.file, session.sources, session.diagnostics);
      const Tally tally = tester.test(op, forwards.ops);
      const auto instantiations = std::ssize(module.ops[op].kernels);
      session.print(tally.passed
                        ? fmt::format("ok    {}: {}, {}, {}, {}{}\n", name, counted(instantiations, "instantiation"),
                                      counted(tally.calls, "call"), counted(tally.values, "value"),
                                      counted(tally.errors, "expected error"),
                                      forwards.ops.empty() ? "" : ", " + counted(tally.derivatives, "derivative"))
                        : fmt::format("FAIL  {}\n", name));
      const nlohmann::ordered_json row{{"op", name},
                                       {"passed", tally.passed},
                                       {"instantiations", instantiations},
                                       {"calls", tally.calls},
                                       {"values", tally.values},
                                       {"errors", tally.errors},
                                       {"derivatives", tally.derivatives}};
      rows.push_back(row.dump());
    }
  }
  session.setField("tests", fmt::format("[{}]", fmt::join(rows, ", ")));
}

}  // namespace opc::driver
