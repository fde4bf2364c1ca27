// What a package's own C++ needs of the NumPy binding. It includes none of Python's headers.
#ifndef OPC_RUNTIME_PYTHON_NUMPY_ENTRY_H
#define OPC_RUNTIME_PYTHON_NUMPY_ENTRY_H

#include "runtime/abi.h"

namespace opc::numpy {

struct TypeName {
  opc_type type;
  const char* name;
};

// A new extension module for these ops, or null with Python's error set.
void* createModule(const opc_library* ops, const TypeName* names, size_t count);

}  // namespace opc::numpy

#endif
