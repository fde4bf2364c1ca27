// Prints the square root of 2, rounded once to float16.
#include <iostream>

#include "consteval/fit.h"
#include "consteval/functions.h"
#include "consteval/print.h"

int main() {
  namespace constant = opc::constant;
  const auto root = constant::real::sqrt(constant::Value::integer(2));
  const auto fitted = constant::fit(*root, opc::Kind::Float16, opc::hostTarget());
  std::cout << constant::exactText(fitted->value, opc::Kind::Float16) << '\n';
}
