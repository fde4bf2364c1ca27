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

inline DLTensor viewOf(Keeper& keeper, PyArrayObject* array, opc_type type) {
  const int rank = PyArray_NDIM(array);
  const npy_intp bytes = PyArray_ITEMSIZE(array);
  auto* shape = keeper.takeZeroed<int64_t>(2 * static_cast<size_t>(rank));
  for (int d = 0; d < rank; ++d) {
    shape[d] = PyArray_DIM(array, d);
    shape[rank + d] = PyArray_STRIDE(array, d) / bytes;
  }
  return {PyArray_DATA(array), {kDLCPU, 0}, rank, library->types[type].dtype, shape, shape + rank, 0};
}

inline DLTensor stringsOf(Keeper& keeper, PyObject* value, const char* name) {
  PyArrayObject* array = asArray(keeper.keep(PyObject_CallMethod(helpers, "encode", "(O)", value), name));
  DLTensor tensor = viewOf(keeper, array, stringType);
  const auto count = static_cast<size_t>(PyArray_SIZE(array));
  auto* strings = keeper.takeZeroed<opc_string>(count);
  for (size_t i = 0; i < count; ++i) {
    PyObject* bytes = static_cast<PyObject**>(tensor.data)[i];
    strings[i] = {PyBytes_AsString(bytes), static_cast<size_t>(PyBytes_Size(bytes))};
  }
  tensor.data = strings;
  return tensor;
}

inline opc_type elementType(Keeper& keeper, PyArrayObject* array, const char* name) {
  const opc_type type = keeper.typeOf(PyArray_DESCR(array));
  if (type == 0) keeper.fail(PyExc_TypeError, "%s has type %S, which no op takes", name, PyArray_DESCR(array));
  return type;
}

// Of anything that NumPy makes an array of.
inline DLTensor tensorToRead(Keeper& keeper, PyObject* value, const char* name) {
  keeper.refuseMasks(value, name);
  if (!PyArray_Check(value)) {
    value = keeper.keep(PyArray_FromAny(value, nullptr, 0, 0, 0, nullptr), name);
    keeper.refuseMasks(value, name);  // `__array__` may give one
  }
  const opc_type type = elementType(keeper, asArray(value), name);
  if (type == stringType) return stringsOf(keeper, value, name);
  if (!isRegular(asArray(value))) {
    PyArray_Descr* dtype = keeper.dtypeOf(type, name);
    Py_INCREF(reinterpret_cast<PyObject*>(dtype));
    value = keeper.keep(PyArray_FromArray(asArray(value), dtype, NPY_ARRAY_ALIGNED | NPY_ARRAY_ENSURECOPY), name);
  }
  return viewOf(keeper, asArray(value), type);
}

inline DLTensor tensorToWrite(Keeper& keeper, PyObject* value, const char* name) {
  if (!PyArray_Check(value)) keeper.failKind(name, value, "an array to write into");
  keeper.refuseMasks(value, name);
  PyArrayObject* array = asArray(value);
  const opc_type type = elementType(keeper, array, name);
  if (type == stringType)
    keeper.fail(PyExc_TypeError, "%s holds strings or objects, which cannot be written in place", name);
  if (!PyArray_ISWRITEABLE(array)) keeper.fail(PyExc_ValueError, "%s is written, but the array is read-only", name);
  if (!isRegular(array)) {
    keeper.fail(PyExc_ValueError, "%s is written, so it must be aligned and in this machine's byte order", name);
  }
  return viewOf(keeper, array, type);
}

}  // namespace opc::numpy

#endif
