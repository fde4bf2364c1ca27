#include "check/foreign_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace opc::check {
namespace {

struct Foreign {
  std::string_view name;
  std::string_view ours;  // a name, if it takes the same arguments; otherwise what to write
};

constexpr Foreign kFunctions[] = {
    {"absolute", "abs"},
    {"amax", "max"},
    {"amin", "min"},
    {"angle", "atan2(imag(z), real(z))"},
    {"arange", "[i for i in N]"},
    {"arccos", "acos"},
    {"arccosh", "acosh"},
    {"arcsin", "asin"},
    {"arcsinh", "asinh"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"arctanh", "atanh"},
    {"around", "round"},
    {"average", "mean"},
    {"bitwise_count", "popcount"},
    {"cat", "concat(a, b, axis = 0)"},
    {"clamp_max", "min"},
    {"clamp_min", "max"},
    {"clip", "clamp"},
    {"concatenate", "concat(a, b, axis = 0)"},
    {"conjugate", "conj"},
    {"count_nonzero", "sum(x != 0)"},
    {"detach", "stop_gradient"},
    {"einsum", "[sum(a[i, k] * b[k, j] for k in K) for i in M, j in N]"},
    {"expand_dims", "x[:, nil]"},
    {"expit", "sigmoid"},
    {"fabs", "abs"},
    {"fix", "trunc"},
    {"flatten", "reshape(x, M * N)"},
    {"flip", "x[::-1]"},
    {"floor_divide", "floordiv"},
    {"gammaln", "lgamma"},
    {"gather", "x[indices]"},
    {"index_select", "x[indices]"},
    {"leaky_relu", "select(x > 0, x, slope * x)"},
    {"log_expit", "log_sigmoid"},
    {"logical_and", "a && b"},
    {"logical_not", "!a"},
    {"logical_or", "a || b"},
    {"logsigmoid", "log_sigmoid"},
    {"masked_fill", "select(mask, value, x)"},
    {"matmul", "dot"},
    {"maximum", "max"},
    {"minimum", "min"},
    {"mm", "dot"},
    {"ones", "[1 for i in N]"},
    {"outer", "a[:, nil] * b"},
    {"permute", "transpose(x, 1, 0, 2)"},
    {"power", "pow"},
    {"rand", "uniform(key, counter)"},
    {"randint", "random_bits(key, counter) % n"},
    {"randn", "normal(key, counter)"},
    {"ravel", "reshape(x, M * N)"},
    {"reciprocal", "1 / x"},
    {"remainder", "mod"},
    {"rint", "round"},
    {"square", "x * x"},
    {"std", "sqrt(variance(x))"},
    {"swish", "silu"},
    {"take", "x[indices]"},
    {"unsqueeze", "x[:, nil]"},
    {"var", "variance"},
    {"vector_norm", "norm"},
    {"view", "reshape(x, M, N)"},
    {"where", "select"},
    {"zeros", "[0 for i in N]"},
};

constexpr Foreign kValues[] = {{"False", "false"}, {"None", "nil"}, {"True", "true"}, {"newaxis", "nil"}};

constexpr std::string_view kModules[] = {"jnp", "math", "np", "numpy", "torch"};

}  // namespace

bool hintAtForeignName(Diagnostic& fault, std::string_view name, bool called) {
  if (!called && std::ranges::count(kModules, name) > 0) {
    fault.help(fmt::format("functions are predeclared: write `exp(x)`, not `{}.exp(x)`", name));
    return true;
  }
  const auto names = called ? std::span<const Foreign>(kFunctions) : std::span<const Foreign>(kValues);
  const auto found = std::ranges::find(names, name, &Foreign::name);
  if (found == names.end()) return false;
  if (found->ours.find_first_of(" ([!") == std::string_view::npos) {
    fault.help(fmt::format("that is `{}` here", found->ours)).fix = Fix{fault.span, std::string(found->ours)};
  } else {
    fault.help(fmt::format("that is written as in `{}`", found->ours));
  }
  return true;
}

}  // namespace opc::check
