// Stands in for libFuzzer in an ordinary build: tries each file that it is given, once.
#include <fmt/format.h>

#include <span>

#include "fuzz/harness.h"
#include "support/files.h"

int main(int count, char** words) {
  for (const char* path : std::span(words, count).subspan(1)) {
    fmt::print(stderr, "{}\n", path);
    const std::string input = opc::readFile(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  }
}
