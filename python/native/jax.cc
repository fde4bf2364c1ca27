// The binding that all ops of `opc.load` share.
#include "runtime/python/cuda/jax.h"
