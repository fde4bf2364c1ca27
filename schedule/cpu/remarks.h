// Why a kernel may be slow on a CPU, as far as its plan tells.
#pragma once

#include <compare>
#include <map>
#include <set>
#include <string>

#include "ir/ir.h"

namespace opc::schedule::cpu {

// What is known of a call, by the `number` of a Size or an Attribute.
struct CallSizes {
  std::map<uint32_t, double> sizes;
  std::map<uint32_t, double> attributes;
};

struct Remark {
  uint32_t line;  // 0 if unknown
  std::string text;

  friend auto operator<=>(const Remark&, const Remark&) = default;
};

// Only of what takes a good part of that call's work, or much memory.
std::set<Remark> findRemarks(const ir::Kernel& lowered, const Signature& signature, const CallSizes& call);

}  // namespace opc::schedule::cpu
