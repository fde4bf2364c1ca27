// Calls a generated kernel through the C interface.
#include <cstdio>

#include "squares.h"

int main() {
  int32_t x[] = {1, 2, 3};
  int32_t y[3] = {};
  int64_t shape[] = {3};
  const DLTensor input = {x, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, shape, nullptr, 0};
  DLTensor output = input;
  output.data = y;
  if (squares_square_run(nullptr, &input, &output, nullptr, nullptr) != OPC_OK) return 1;
  std::printf("%d %d %d\n", y[0], y[1], y[2]);
}
