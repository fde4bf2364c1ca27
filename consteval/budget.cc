#include "consteval/budget.h"

#include <algorithm>
#include <utility>

namespace opc::constant {
namespace {

constexpr double kTotal = 4 * SharedBudget::kPerQuestion;

thread_local SharedBudget* current = nullptr;

}  // namespace

SharedBudget::SharedBudget() : outer_(std::exchange(current, this)), left_(kTotal) {}

SharedBudget::~SharedBudget() { current = outer_; }

double SharedBudget::allowance() { return current ? std::min(kPerQuestion, current->left_ / 4) : kPerQuestion; }

void SharedBudget::charge(double work) {
  if (current) current->left_ -= work;
}

bool SharedBudget::exhausted() { return current && current->left_ < kTotal / 100; }

}  // namespace opc::constant
