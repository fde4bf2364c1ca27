// Arrays as DLPack tensors.
#ifndef OPC_RUNTIME_PYTHON_NUMPY_TENSORS_H
#define OPC_RUNTIME_PYTHON_NUMPY_TENSORS_H

#include "runtime/python/numpy/objects.h"

namespace opc::numpy {

// Whether its elements lie as a kernel needs them: in this machine's order, aligned, and whole elements apart.
inline bool isRegular(PyArrayObject* array) {
  if (!PyArray_ISNOTSWAPPED(array) || !PyArray_ISALIGNED(array)) return false;
  const npy_intp bytes = PyArray_ITEMSIZE(array);  // a power of two
  for (int d = 0; d < PyArray_NDIM(array); ++d) {
    if ((PyArray_STRIDE(array, d) & (bytes - 1)) != 0 && PyArray_DIM(array, d) > 1) return false;
  }
  return true;
}

inline DLTensor viewOf(Scope& scope, PyArrayObject* array, opc_type type) {
  const int rank = PyArray_NDIM(array);
  const npy_intp bytes = PyArray_ITEMSIZE(array);
  auto* shape = scope.take<int64_t>(2 * static_cast<size_t>(rank));
  for (int d = 0; d < rank; ++d) {
    shape[d] = PyArray_DIM(array, d);
    shape[rank + d] = PyArray_STRIDE(array, d) / bytes;
  }
  return {PyArray_DATA(array), {kDLCPU, 0}, rank, library->types[type].dtype, shape, shape + rank, 0};
}

inline DLTensor stringsOf(Scope& scope, PyObject* value, const char* name) {
  PyArrayObject* array = asArray(scope.keep(PyObject_CallMethod(helpers, "encode", "(O)", value), name));
  DLTensor tensor = viewOf(scope, array, stringType);
  const auto count = static_cast<size_t>(PyArray_SIZE(array));
  auto* strings = scope.take<opc_string>(count);
  for (size_t i = 0; i < count; ++i) {
    PyObject* bytes = static_cast<PyObject**>(tensor.data)[i];
    strings[i] = {PyBytes_AsString(bytes), static_cast<size_t>(PyBytes_Size(bytes))};
  }
  tensor.data = strings;
  return tensor;
}

inline opc_type elementType(Scope& scope, PyArrayObject* array, const char* name) {
  const opc_type type = scope.typeOf(PyArray_DESCR(array));
  if (type == 0) scope.fail(PyExc_TypeError, "%s has type %S, which no op takes", name, PyArray_DESCR(array));
  return type;
}

// Of anything that NumPy makes an array of.
inline DLTensor tensorToRead(Scope& scope, PyObject* value, const char* name) {
  scope.refuseMasks(value, name);
  if (!PyArray_Check(value)) {
    value = scope.keep(PyArray_FromAny(value, nullptr, 0, 0, 0, nullptr), name);
    scope.refuseMasks(value, name);  // `__array__` may give one
  }
  const opc_type type = elementType(scope, asArray(value), name);
  if (type == stringType) return stringsOf(scope, value, name);
  if (!isRegular(asArray(value))) {
    PyArray_Descr* dtype = scope.dtypeOf(type, name);
    Py_INCREF(reinterpret_cast<PyObject*>(dtype));
    value = scope.keep(PyArray_FromArray(asArray(value), dtype, NPY_ARRAY_ALIGNED | NPY_ARRAY_ENSURECOPY), name);
  }
  return viewOf(scope, asArray(value), type);
}

inline DLTensor tensorToWrite(Scope& scope, PyObject* value, const char* name) {
  if (!PyArray_Check(value)) scope.failKind(name, value, "an array to write into");
  scope.refuseMasks(value, name);
  PyArrayObject* array = asArray(value);
  const opc_type type = elementType(scope, array, name);
  if (type == stringType)
    scope.fail(PyExc_TypeError, "%s holds strings or objects, which cannot be written in place", name);
  if (!PyArray_ISWRITEABLE(array)) scope.fail(PyExc_ValueError, "%s is written, but the array is read-only", name);
  if (!isRegular(array)) {
    scope.fail(PyExc_ValueError, "%s is written, so it must be aligned and in this machine's byte order", name);
  }
  return viewOf(scope, array, type);
}

}  // namespace opc::numpy

#endif
