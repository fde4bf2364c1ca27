/* Calls two libraries through their typed functions, as a C99 program would. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "probe.h"

static opc_error error;

#define CHECK(condition)                                            \
  do {                                                              \
    if (!(condition)) {                                             \
      printf("%d: %s (%s)\n", __LINE__, #condition, error.message); \
      exit(1);                                                      \
    }                                                               \
  } while (0)

static DLTensor tensor(void* data, int code, int ndim, int64_t* shape) {
  DLTensor made = {data, {kDLCPU, 0}, ndim, {(uint8_t)code, 32, 1}, shape, NULL, 0};
  return made;
}

/* Compares an output that the library allocated, and makes it blank again. */
static int holds(DLTensor* output, int64_t rows, int64_t columns, const float* values) {
  const int same = output->ndim == 2 && output->shape[0] == rows && output->shape[1] == columns &&
                   memcmp(output->data, values, (size_t)(rows * columns) * sizeof(float)) == 0;
  free(output->data);
  memset(output, 0, sizeof(*output));
  return same;
}

static float six[] = {1, 2, 3, 4, 5, 6};
static int64_t two_by_three[] = {2, 3};

static void concat(void) {
  int32_t axis = -1;
  DLTensor dim = tensor(&axis, kDLInt, 0, NULL);
  DLTensor values[] = {tensor(six, kDLFloat, 2, two_by_three), tensor(six + 4, kDLFloat, 2, (int64_t[]){2, 1})};
  DLTensor output = {0};
  CHECK(arrays_concat_run(NULL, &dim, (opc_inputs){values, 2}, &output, NULL, &error) == OPC_OK);
  CHECK(holds(&output, 2, 4, (float[]){1, 2, 3, 5, 4, 5, 6, 6}));
  axis = 0;
  CHECK(arrays_concat_run(NULL, &dim, (opc_inputs){values, 2}, &output, NULL, &error) == OPC_INVALID_ARGUMENT);
  CHECK(strcmp(error.message, "Concat: values of shapes [2, 3] and [2, 1] do not join along 0") == 0);
  CHECK(arrays_concat_run(NULL, &dim, (opc_inputs){values, 1}, &output, NULL, &error) == OPC_INVALID_ARGUMENT);
  CHECK(strcmp(error.message, "Concat: values is a list of 1, but N must be at least 2") == 0);
}

static void reshape(void) {
  int32_t sizes[] = {-1, 2};
  DLTensor x = tensor(six, kDLFloat, 2, two_by_three);
  DLTensor shape = tensor(sizes, kDLInt, 1, (int64_t[]){2});
  DLTensor output = {0};
  x.strides = (int64_t[]){1, 2};
  CHECK(arrays_reshape_run(NULL, &x, &shape, &output, NULL, &error) == OPC_OK);
  CHECK(holds(&output, 3, 2, (float[]){1, 3, 5, 2, 4, 6}));
  sizes[1] = 4;
  CHECK(arrays_reshape_run(NULL, &x, &shape, &output, NULL, &error) == OPC_INVALID_ARGUMENT);
  sizes[1] = -1;
  CHECK(arrays_reshape_run(NULL, &x, &shape, &output, NULL, NULL) == OPC_INVALID_ARGUMENT);
}

static void least(void) {
  float values[] = {3, 1, 2, 0, 5, NAN};
  int32_t which[] = {-1, 0};
  DLTensor x = tensor(values, kDLFloat, 2, (int64_t[]){2, 2});
  DLTensor axes = tensor(which, kDLInt, 1, (int64_t[]){1});
  DLTensor output = {0};
  arrays_min_attributes attributes = arrays_min_defaults();
  attributes.keep_dims = true;
  CHECK(arrays_min_run(NULL, &x, &axes, &output, &attributes, &error) == OPC_OK);
  CHECK(holds(&output, 2, 1, (float[]){1, 0}));
  x.shape = two_by_three;
  axes.shape[0] = 2;
  CHECK(arrays_min_run(NULL, &x, &axes, &output, NULL, &error) == OPC_OK);
  CHECK(output.ndim == 0 && isnan(*(float*)output.data));
  free(output.data);
}

static void scale(void) {
  float result[6];
  DLTensor x = tensor(six, kDLFloat, 2, two_by_three);
  DLTensor w = tensor(six, kDLFloat, 1, two_by_three + 1);
  probe_scale_attributes attributes = probe_scale_defaults();
  opc_tensor_info info;
  CHECK(attributes.factor == 1);
  attributes.factor = 2;
  CHECK(probe_scale_infer(&x, &w, NULL, &info, &attributes, &error) == OPC_OK);
  CHECK(info.type == OPC_FLOAT32 && info.ndim == 2 && info.shape[0] == 2 && info.shape[1] == 3);
  DLTensor y = tensor(result, kDLFloat, info.ndim, info.shape);
  CHECK(probe_scale_run(NULL, &x, &w, &w, &y, &attributes, &error) == OPC_OK);
  CHECK(memcmp(result, (float[]){3, 10, 21, 9, 22, 39}, sizeof(result)) == 0);
  CHECK(probe_scale_run(NULL, &x, NULL, NULL, &y, NULL, &error) == OPC_INVALID_ARGUMENT);
  CHECK(probe_scale_run(NULL, &x, &w, NULL, NULL, NULL, &error) == OPC_INVALID_ARGUMENT);
}

static void lists(void) {
  opc_string words[] = {{"one", 3}, {NULL, 0}};
  DLTensor x = tensor(words, 0, 1, (int64_t[]){2});
  x.dtype = probe_ops()->types[OPC_STRING].dtype;
  probe_split_attributes attributes = {0, 2};
  opc_tensor_infos infos = {NULL, 0};
  CHECK(probe_split_infer(&x, &infos, NULL, &attributes, &error) == OPC_OK && infos.count == 2);
  DLTensor parts[2] = {{0}};
  DLTensor type = {0};
  CHECK(probe_split_run(NULL, &x, (opc_outputs){parts, 2}, &type, &attributes, &error) == OPC_OK);
  const opc_string first = *(opc_string*)parts[0].data;
  CHECK(first.size == 3 && first.data != words[0].data && memcmp(first.data, "one", 3) == 0);
  CHECK(((opc_string*)parts[1].data)->data == NULL);
  free((char*)first.data);
  free(parts[0].data);
  free(parts[1].data);
  free(type.data);

  const probe_describe_attributes defaults = probe_describe_defaults();
  CHECK(defaults.sizes.count == 2 && defaults.sizes.items[1] == 2 && defaults.rate == 0.1f && defaults.name.size == 3);
}

int main(void) {
  concat();
  reshape();
  least();
  scale();
  lists();
  printf("%s %s\n", arrays_ops()->package, probe_ops()->ops[4].symbol);
  return 0;
}
