// Checks the source on standard input, and prints its diagnostics and the names of its ops.
#include <iostream>
#include <sstream>

#include "check/checker.h"
#include "diagnostics/text.h"

int main() {
  std::ostringstream text;
  text << std::cin.rdbuf();

  opc::Sources sources;
  opc::Diagnostics diagnostics;
  const opc::Target* const targets[] = {&opc::hostTarget()};
  opc::check::Checker checker(sources, targets, diagnostics);
  const opc::check::Package& package = checker.checkFile(sources.add("input.op", text.str()));

  std::cout << opc::renderText(opc::Report(sources, diagnostics), /*colour=*/false);
  for (const opc::check::Op& op : package.ops) std::cout << op.signature.name << '\n';
  return diagnostics.errorCount() == 0 ? 0 : 1;
}
