/* A program of release 0.1: it includes that release's headers, which lie beside it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arrays.h"

static void show(opc_status status, DLTensor* y, const opc_error* error) {
  if (status != OPC_OK) {
    printf("%d %s\n", status, error->message);
    return;
  }
  int64_t count = 1;
  for (int d = 0; d < y->ndim; ++d) count *= y->shape[d];
  printf("rank %d:", y->ndim);
  for (int64_t i = 0; i < count; ++i) printf(" %g", ((float*)y->data)[i]);
  printf("\n");
  free(y->data);
  memset(y, 0, sizeof *y);
}

int main(void) {
  float xs[] = {3, 1, 2, 0, 5, 4};
  int32_t last = -1, sizes[] = {-1};
  DLTensor x = {xs, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){2, 3}};
  DLTensor axis = {&last, {kDLCPU, 0}, 0, {kDLInt, 32, 1}};
  DLTensor list = {sizes, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, (int64_t[]){1}};
  DLTensor y = {0};
  opc_error error;
  const opc_context context = {.size = sizeof(opc_context)};

  arrays_min_attributes attributes = arrays_min_defaults();
  show(arrays_min_run(&context, &x, &list, &y, &attributes, &error), &y, &error);
  attributes.keep_dims = true;
  show(arrays_min_run(NULL, &x, &list, &y, &attributes, &error), &y, &error);
  attributes.T = OPC_INT32;
  show(arrays_min_run(NULL, &x, &list, &y, &attributes, &error), &y, &error);
  show(arrays_reshape_run(NULL, &x, &list, &y, NULL, &error), &y, &error);
  show(arrays_concat_run(NULL, &axis, (opc_inputs){(DLTensor[]){x, x}, 2}, &y, NULL, &error), &y, &error);

  opc_tensor_info info;
  const opc_status status = arrays_min_infer(&x, &list, &info, &(arrays_min_attributes){0}, &error);
  const opc_library* library = arrays_ops();
  const opc_op* op = &library->ops[2];
  printf("%d %s %s %s\n", status, library->types[info.type].name, op->name, op->inputs[1].name);
  return 0;
}
