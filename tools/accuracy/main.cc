#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <string>

#include "tools/accuracy/accuracy.h"

namespace opc::accuracy {
namespace {

constexpr double kAllowedUlp = 4;

struct Options {
  std::vector<std::string> names;
  std::vector<std::string> isas;
  int64_t samples = 1'000'000;
  uint64_t stride = 1;
  std::pair<uint64_t, uint64_t> part = {1, 1};
  bool noSweep = false;

  Range range() const {
    constexpr uint64_t kBlocks = (uint64_t{1} << 32) / kBlock;
    return {kBlocks * (part.first - 1) / part.second * kBlock, kBlocks * part.first / part.second * kBlock, stride};
  }
};

bool selects(const std::vector<std::string>& chosen, std::string_view name) {
  return chosen.empty() || std::ranges::find(chosen, name) != chosen.end();
}

class Report {
 public:
  explicit Report(std::span<const Subject> subjects) : subjects_(subjects) {}

  void add(std::string_view name, const char* method, int arity, const std::vector<Worst>& worst) {
    for (size_t s = 0; s < subjects_.size(); ++s) {
      std::printf("%-13s %-15s %-8s %5.2f ULP", std::string(name).c_str(), method,
                  std::string(subjects_[s].name).c_str(), worst[s].error);
      if (worst[s].error > 0) std::printf(" at %a", worst[s].x);
      if (worst[s].error > 0 && arity == 2) std::printf(", %a", worst[s].y);
      std::printf("\n");
      largest_ = std::max(largest_, worst[s].error);
      empty_ = false;
    }
    std::fflush(stdout);
  }

  int finish() const {
    if (empty_) std::fputs("the options leave nothing to measure\n", stderr);
    return empty_ || largest_ > kAllowedUlp ? 1 : 0;
  }

 private:
  std::span<const Subject> subjects_;
  double largest_ = 0;
  bool empty_ = true;
};

int run(const Options& options) {
  std::vector<Subject> subjects = availableSubjects();
  const Subject first = subjects.front();
  std::erase_if(subjects, [&](const Subject& subject) { return !selects(options.isas, subject.name); });
  Report report(subjects);
  for (size_t i = 0; i < first.functions.size() && !subjects.empty(); ++i) {
    const auto& [name, arity, inFloat32, inFloat64] = first.functions[i];
    if (!selects(options.names, name)) continue;
    if (arity == 1 && !options.noSweep)
      report.add(name, "float32 swept", 1, sweepFunction(subjects, i, options.range()));
    if (options.samples == 0) continue;
    if (arity == 2) report.add(name, "float32 sampled", arity, sample<float>(subjects, i, options.samples));
    report.add(name, "float64 sampled", arity, sample<double>(subjects, i, options.samples));
  }
  for (size_t i = 0; i < first.narrowings.size() && !subjects.empty() && !options.noSweep; ++i) {
    const std::string_view name = first.narrowings[i].name;
    if (selects(options.names, name))
      report.add(name, "float32 swept", 1, sweepNarrowing(subjects, i, options.range()));
  }
  return report.finish();
}

}  // namespace
}  // namespace opc::accuracy

int main(int argc, char** argv) {
  opc::accuracy::Options options;
  CLI::App app("Measures the vector library's errors, and fails if one is over 4 ULP or a conversion is wrong.");
  app.add_option("names", options.names, "Functions and narrow floats (default: all)");
  app.add_option("--isa", options.isas, "Instruction sets (default: all that this processor has)")
      ->check(CLI::IsMember({"baseline", "avx2", "avx512"}));
  app.add_option("--samples", options.samples, "Arguments to compare with MPFR")->capture_default_str();
  app.add_option("--stride", options.stride, "Sweep only every Nth block of floats")->check(CLI::PositiveNumber);
  app.add_option("--part", options.part, "Sweep only the Ith of N parts")->check(CLI::PositiveNumber);
  app.add_flag("--no-sweep", options.noSweep, "Only sample");
  CLI11_PARSE(app, argc, argv);
  return opc::accuracy::run(options);
}
