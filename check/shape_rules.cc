#include "check/shape_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "check/dependencies.h"
#include "diagnostics/codes/body.h"

namespace opc::check {
namespace {

using Names = std::unordered_set<std::string_view>;

// Calls `visit(input, d)` for each declared dimension of an input, again and again while one returns true.
template <class SignatureType, class Visit>
void untilSettled(SignatureType& signature, Visit visit) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      const auto& shape = signature.inputs[i].shape;
      for (size_t d = 0; shape && d < shape->dimensions.size(); ++d) changed |= visit(i, d);
    }
  }
}

}  // namespace

void bindThroughExpressions(const ExprChecker& c, const syntax::Op& op, const Names& taken, Signature& signature) {
  std::set<std::string, std::less<>> sizes(signature.sizeNames.begin(), signature.sizeNames.end());
  Names sure;  // bound in every call
  for (const Argument& input : signature.inputs) {
    if (input.optional || !input.shape) continue;
    for (const Dimension& dimension : input.shape->dimensions) {
      if (dimension.form == Dimension::Form::Name) sure.insert(dimension.text);
    }
  }
  const auto isOpen = [&](std::string_view name) {
    if (sizes.contains(name)) return !sure.contains(name);
    return !taken.contains(name) && !c.module.find(name) && findPredeclared(name) == nullptr && name != "_" &&
           std::ranges::count(signature.sizeLists, name) == 0;
  };
  untilSettled(signature, [&](size_t i, size_t d) {
    Dimension& dimension = signature.inputs[i].shape->dimensions[d];
    if (dimension.form != Dimension::Form::Expression || dimension.run || dimension.each || !dimension.binds.empty())
      return false;
    const ExprId size = op.inputs[i].shape->dimensions[d].size;
    std::vector<ExprId> open = linearNames(c.file, size);
    std::erase_if(open, [&](ExprId name) { return !isOpen(c.file.textOf(name)); });
    if (open.size() != 1) return false;
    const std::string_view name = c.file.textOf(open[0]);
    dimension.binds = name;
    if (sizes.emplace(name).second) signature.sizeNames.emplace_back(name);
    if (!signature.inputs[i].optional) sure.insert(name);
    return true;
  });
}

void checkRunsOfEach(ExprChecker& c, const syntax::Op& op, const Signature& signature) {
  const auto visit = [](const std::vector<Argument>& arguments, const std::vector<syntax::Argument>& written,
                        auto each) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      for (size_t d = 0; arguments[i].shape && d < arguments[i].shape->dimensions.size(); ++d)
        each(arguments[i].shape->dimensions[d], written[i].shape->dimensions[d].size);
    }
  };
  std::map<std::string_view, ExprId> others;  // the lists that an input has in another form
  visit(signature.inputs, op.inputs, [&](const Dimension& dimension, ExprId size) {
    if (dimension.run != dimension.each) others.emplace(dimension.text, size);
  });
  const auto check = [&](const Dimension& dimension, ExprId size) {
    if (!dimension.run || !dimension.each) return;
    if (dimension.form != Dimension::Form::Name) {
      c.findings
          .report(c.file.spanOf(size), code::kMisplacedForm,
                  "a run that differs between tensors must be a name that an input binds")
          .help("write it as `each S...` in a list of inputs, and in every list that has the same shapes");
    } else if (others.contains(dimension.text)) {
      c.findings
          .report(c.file.spanOf(size), code::kRankMismatch,
                  fmt::format("`{}` cannot be both a run for each tensor and one list of sizes", dimension.text))
          .related(c.file.spanOf(others[dimension.text]), "here it is one list");
    }
  };
  visit(signature.inputs, op.inputs, check);
  visit(signature.outputs, op.outputs, check);
}

void checkRuns(ExprChecker& c, const syntax::Op& op, const Signature& signature) {
  Names fixed;  // the runs whose lengths are known in every call
  const auto openRuns = [&](const Shape& shape) {
    std::vector<size_t> open;
    for (size_t d = 0; d < shape.dimensions.size(); ++d) {
      const Dimension& run = shape.dimensions[d];
      if (run.run && run.form == Dimension::Form::Name && run.axis.empty() && !fixed.contains(run.text))
        open.push_back(d);
    }
    return open;
  };
  untilSettled(signature, [&](size_t i, size_t d) {
    const Shape& shape = *signature.inputs[i].shape;
    const Dimension& run = shape.dimensions[d];
    if (!run.run || signature.inputs[i].optional) return false;
    return (!run.axis.empty() || (!shape.batched && openRuns(shape).size() == 1)) && fixed.insert(run.text).second;
  });
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const std::optional<Shape>& shape = signature.inputs[i].shape;
    const std::vector<size_t> open = shape ? openRuns(*shape) : std::vector<size_t>();
    if (open.empty() || (open.size() == 1 && !shape->batched)) continue;
    const std::string& last = shape->dimensions[open.back()].text;
    c.findings
        .report(c.file.spanOf(op.inputs[i].shape->dimensions[open.back()].size), code::kRankMismatch,
                fmt::format("nothing tells where `{}...` ends and `{}...` starts",
                            shape->batched ? "" : shape->dimensions[open[0]].text, last))
        .help(fmt::format(
            "fix the length of the run with a required input such as `w T[{0}...]`, or with `{0}...@axes`", last));
  }
}

}  // namespace opc::check
