// The binding that all ops of `opc.load` share.
#include "runtime/python/numpy/module.h"
