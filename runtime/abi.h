/* The C interface that every library made by opc shares: values, errors, and tables that describe its ops.
 *
 * It only grows. Numbers keep their meaning; a struct with a `size` gains fields at its end; a table's rows keep their
 * layout, and gain fields behind `more`. All functions may be called from several threads at once. */
#ifndef OPC_RUNTIME_ABI_H
#define OPC_RUNTIME_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "context.h"
#include "dlpack/dlpack.h"

#define OPC_ABI_VERSION 1
#define OPC_MAX_RANK 64
#define OPC_EXPORT __attribute__((visibility("default")))

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C */

/* Later versions may add other failures. */
typedef int32_t opc_status;
enum {
  OPC_OK = 0,
  OPC_WRONG_TYPE = 1,       /* of a tensor or a type attribute */
  OPC_INVALID_ARGUMENT = 2, /* any other fault of the arguments, found before the kernel or by it */
  OPC_OUT_OF_MEMORY = 3,
  OPC_NOT_IMPLEMENTED = 4,
  OPC_KERNEL_FAILED = 5, /* a hand-written kernel threw an exception or broke its contract */
  OPC_DEVICE_FAILED = 6  /* a GPU has no driver, the library has no code for it, or its driver gave an error */
};

/* Filled in only on failure. The message starts with the op's name, and ends with a zero byte. */
typedef struct opc_error {
  char message[1024];
} opc_error;

/* An element type. <package>.h defines OPC_FLOAT32 and the rest, which have the numbers of TensorFlow's DataType.
 * 0 is none: the type is then inferred, or has its default. */
typedef int32_t opc_type;

/* Any bytes, with no terminator. Also the element of a tensor of strings. */
typedef struct opc_string {
  const char* data;
  size_t size;
} opc_string;

typedef struct opc_complex {
  double real;
  double imag;
} opc_complex;

/* -1 is an unknown rank or size. */
typedef struct opc_shape {
  int32_t ndim;
  const int64_t* sizes;
} opc_shape;

/* A `tensor` attribute: the caller's tensor or, if that is null, a TensorProto as protobuf text, as defaults are. */
typedef struct opc_tensor_value {
  const DLTensor* tensor;
  opc_string text;
} opc_tensor_value;

/* A `func` attribute: its name and attributes as protobuf text, and whatever the host and the kernel agree on. */
typedef struct opc_func {
  opc_string text;
  void* handle;
} opc_func;

/* The class of an attribute, and the C type of its elements. */
typedef int32_t opc_class;
enum {
  OPC_CLASS_BOOL = 0,     /* bool */
  OPC_CLASS_SIGNED = 1,   /* int64_t, which must fit the attribute's own type */
  OPC_CLASS_UNSIGNED = 2, /* uint64_t, likewise */
  OPC_CLASS_FLOAT = 3,    /* double, which is rounded to the attribute's own type */
  OPC_CLASS_COMPLEX = 4,  /* opc_complex, likewise */
  OPC_CLASS_STRING = 5,   /* opc_string */
  OPC_CLASS_TYPE = 6,     /* opc_type */
  OPC_CLASS_SHAPE = 7,    /* opc_shape */
  OPC_CLASS_TENSOR = 8,   /* opc_tensor_value */
  OPC_CLASS_FUNC = 9      /* opc_func */
};

/* The elements of an attribute: one, unless it is a list. */
typedef struct opc_value {
  const void* items;
  size_t count;
  bool given; /* if not, the attribute is inferred from the inputs or has its default */
} opc_value;

/* The tensors of an input: one, none if it is absent, or those of a list. A `ref` has its data written. */
typedef struct opc_inputs {
  const DLTensor* items;
  size_t count;
} opc_inputs;

/* The tensors of an output. A blank one, all zero, is allocated: see `allocate_output` in context.h.
 * Its `device` may name a GPU, for an op whose inputs do not. */
typedef struct opc_outputs {
  DLTensor* items;
  size_t count;
} opc_outputs;

/* What inference tells of an output. -1 is a rank or size that the kernel chooses, or that follows from an unknown. */
typedef struct opc_tensor_info {
  opc_type type;
  DLDataType dtype;
  int32_t ndim;
  int64_t shape[OPC_MAX_RANK];
} opc_tensor_info;

/* `count` is the room on the way in, and the number of tensors on the way out. Those without room are left out. */
typedef struct opc_tensor_infos {
  opc_tensor_info* items;
  size_t count;
} opc_tensor_infos;

/* How DLPack shows a type. Several can look alike: a quantized type and its integer, or two opaque types. */
typedef struct opc_type_info {
  const char* name; /* null if no type has this number */
  DLDataType dtype;
  uint32_t bytes; /* of an element */
  uint32_t alignment;
  const void* more;
} opc_type_info;

/* A declared dimension. */
typedef struct opc_dimension {
  const char* text; /* as written: "D", "D / 2", or "?" for one that the kernel chooses */
  int32_t name;     /* its position in the op's size_names, or -1 */
  int64_t constant; /* its size if that is the same in every call, or -1 */
} opc_dimension;

enum {
  OPC_DIMENSION_RUN = 1,    /* `S...`: the tensor has any number of dimensions for it */
  OPC_DIMENSION_EACH = 2,   /* it differs between the tensors of a list */
  OPC_DIMENSION_PLACED = 4, /* it has `@` */
  OPC_DIMENSION_BINDS = 8   /* it gives a name its value through a multiple or an offset, as `2 * H` does */
};

typedef struct opc_dimension_details {
  uint32_t flags;
  int32_t list;  /* if it is the name of a list of sizes, a number that only those of that name share; or -1 */
  int32_t binds; /* a position in the op's size_names, or -1 */
  /* As in opc_argument. For a run, the attribute is a list and the input has rank 1. */
  int32_t axis_attribute;
  int32_t axis_input;
  int32_t axis;
} opc_dimension_details;

/* What the `more` of an opc_argument points to. That is null if no dimension has a flag. */
typedef struct opc_argument_details {
  uint32_t size;
  const opc_dimension_details* dimensions;
} opc_argument_details;

enum {
  OPC_ARGUMENT_LIST = 1,
  OPC_ARGUMENT_OPTIONAL = 2,
  OPC_ARGUMENT_REF = 4,
  OPC_ARGUMENT_BATCHED = 8,         /* its shape starts with `...` */
  OPC_ARGUMENT_WIDENED = 16,        /* its type is wide(T) */
  OPC_ARGUMENT_SETS_SIZES = 32,     /* an input of rank 0 or 1 whose values a size or an axis depends on */
  OPC_ARGUMENT_DIFFERENTIABLE = 64, /* its op has a gradient, and it can be a float */
  OPC_ARGUMENT_READ_BY_HOST = 128,  /* on a GPU a call waits for its value, so no graph can capture the call */
  OPC_ARGUMENT_RUNS = 256,          /* its shape has a run, so `rank` is not that of its tensors */
  OPC_ARGUMENT_SAVED = 512          /* a `ref` whose value at the call a derivative reads, and not only its shape */
};

/* Positions of attributes and inputs count from 0, and -1 is none. */
typedef struct opc_argument {
  const char* name;
  uint32_t flags;
  opc_type type;            /* if there is no type_attribute */
  int32_t type_attribute;   /* a type, or a list of types for one tensor each */
  int32_t length_attribute; /* the N of [N]T */
  int32_t rank;             /* without the batch, and with 1 for a run; -1 if the shape is not stated */
  const opc_dimension* dimensions;
  /* The first dimension with `@`, or -1. Its position is the value of an attribute, of an input, or else `axis`. */
  int32_t axis_dimension;
  int32_t axis_attribute;
  int32_t axis_input;
  int32_t axis;
  /* The input that an output is the gradient of. It has that input's own batch shape, not the broadcast one. If the
   * input is absent, it has no batch and every size is 0. */
  int32_t batch_of;
  const void* more;
} opc_argument;

enum {
  OPC_ATTRIBUTE_LIST = 1,
  OPC_ATTRIBUTE_INFERRED = 2, /* the inputs determine it; if it is given too, they must agree */
  /* In a library for a framework, a derived gradient may have this last attribute besides those of its op. It is an
   * int64_t whose bit i says that the caller will not read output i, which needs memory but may be left as it is. */
  OPC_ATTRIBUTE_UNWANTED = 4
};

typedef struct opc_attribute {
  const char* name;
  uint32_t flags;
  opc_class of;
  opc_type type; /* of a boolean, number or string */
  opc_value default_value;
  opc_value minimum; /* for a list, an int64_t that bounds its length */
  opc_value allowed; /* always given for types: of two that look alike, inference takes the first */
  const void* more;
} opc_attribute;

struct opc_library;

/* What the `more` of an opc_op points to, if a library for a framework has its further derivatives. Each is a position
 * among the library's ops, of one with the same attributes. It takes the inputs x, and then t and s with a tensor for
 * each differentiable input, and d with one for each differentiable output. */
typedef struct opc_op_details {
  uint32_t size;
  uint32_t jvp;  /* (x, t) gives the derivative of each differentiable output along t */
  uint32_t hvp;  /* (x, t, d) gives the gradient of <d, jvp(x, t)> by each differentiable input */
  uint32_t jvp2; /* (x, t, s) gives the derivative of jvp(x, t) along s */
} opc_op_details;

typedef struct opc_op {
  const char* name;        /* as declared: "RMSNorm" */
  const char* symbol;      /* in snake case, distinct in the library: "rms_norm" */
  const char* declaration; /* its signature in the op language */
  const char* doc;
  const struct opc_library* library;
  size_t attribute_count, input_count, output_count, size_count;
  const opc_attribute* attributes; /* the type parameters come first */
  const opc_argument* inputs;
  const opc_argument* outputs;
  const char* const* size_names;
  /* Null, or an op with the same attributes. It takes the inputs and then the gradient of each differentiable output,
   * and gives that of each differentiable input. */
  const struct opc_op* gradient;
  const void* kernels; /* private to the library */
  const void* more;
} opc_op;

enum { OPC_TERM_UNKNOWN = 0, OPC_TERM_NUMBER = 1, OPC_TERM_SYMBOL = 2 };

/* An integer of symbolic inference. A symbol is a `number` below -1 that the host has chosen; that also stands for it
 * in a shape. */
typedef struct opc_term {
  int32_t form;
  int64_t number;
} opc_term;

/* The host's arithmetic on symbols. `apply` puts its result in terms[0], or returns false to end the inference. Any
 * result may be unknown. The operations on terms[0] and terms[1] are:
 *   + - * / % << >> pow min max   as the op language has them
 *   == <        the number 0 or 1
 *   value       the number that the first stands for
 *   broadcast   the size of a batch in which they meet
 *   assume      none; they are equal
 *   new         a symbol for a size of an output that nothing tells
 *   attribute   the symbol in that item (the second) of that integer attribute (the first), if there is one */
typedef struct opc_symbols {
  uint32_t size; /* sizeof(opc_symbols) */
  void* user;
  bool (*apply)(void* user, const char* operation, opc_term* terms);
} opc_symbols;

/* Bit n is for DLDeviceType n. */
enum { OPC_DEVICE_CPU = 1 << 1, OPC_DEVICE_CUDA = 1 << 2 };

/* `attributes`, `inputs` and `outputs` have one entry for each of the op's. `attributes` may be null if none is given,
 * and `context` and `error` may be null. */
typedef struct opc_library {
  uint32_t size;        /* sizeof(opc_library) as the library was compiled */
  uint32_t abi_version; /* OPC_ABI_VERSION, likewise */
  const char* package;
  size_t op_count, type_count;
  const opc_op* ops;          /* in the order declared */
  const opc_type_info* types; /* indexed by opc_type */

  /* Checks what can be checked without running, and describes the outputs. It ignores devices, and reads
   * data only on the CPU, from inputs of rank 0 and those that set sizes; their `data` may be null. An input's rank or
   * sizes may be -1 for unknown. A check or a size that needs something unknown is skipped, or is -1. */
  opc_status (*infer)(const opc_op* op, const opc_value* attributes, const opc_inputs* inputs,
                      opc_tensor_infos* outputs, opc_error* error);

  /* Checks everything, allocates the blank outputs, and runs the kernel. On a GPU it only queues it. */
  opc_status (*run)(const opc_op* op, const opc_context* context, const opc_value* attributes, const opc_inputs* inputs,
                    const opc_outputs* outputs, opc_error* error);

  /* Those that it has kernels for. A library whose `size` ends before this field has only OPC_DEVICE_CPU. */
  uint64_t devices;

  /* As `infer`, for shapes and attributes with symbols. It skips the requirements, so as not to constrain those. */
  opc_status (*infer_symbolic)(const opc_op* op, const opc_symbols* symbols, const opc_value* attributes,
                               const opc_inputs* inputs, opc_tensor_infos* outputs, opc_error* error);
} opc_library;

/* NOLINTEND(modernize-*,performance-enum-size) */

#endif

/* This has its own guard, as the copy of this file that came first may be another library's, and lack it. */
#ifndef OPC_RUNTIME_ABI_FIELD
#define OPC_RUNTIME_ABI_FIELD

/* A field of an op's struct of attributes, as the caller was compiled. One with a null name ends a table of them. */
typedef struct opc_field { /* NOLINT(modernize-*): this is C */
  const char* name;        /* of the attribute */
  opc_class of;
  bool list; /* it holds `items` and `count` */
  size_t offset;
} opc_field;

#endif
