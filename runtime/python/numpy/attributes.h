// Python values as attributes. The library checks their ranges.
#ifndef OPC_RUNTIME_PYTHON_NUMPY_ATTRIBUTES_H
#define OPC_RUNTIME_PYTHON_NUMPY_ATTRIBUTES_H

#include "runtime/python/numpy/tensors.h"

namespace opc::numpy {

inline bool isText(PyObject* value) { return PyUnicode_Check(value) || PyBytes_Check(value); }

class AttributeReader {
 public:
  AttributeReader(Keeper& keeper, const opc_attribute& attribute)
      : scope_(keeper), attribute_(attribute), name_(attribute.name) {}

  opc_value read(PyObject* value) {
    switch (attribute_.of) {
      case OPC_CLASS_BOOL:
        return each(value, &AttributeReader::truth);
      case OPC_CLASS_SIGNED:
      case OPC_CLASS_UNSIGNED:
        return each(value, &AttributeReader::integer);
      case OPC_CLASS_FLOAT:
        return each(value, &AttributeReader::real);
      case OPC_CLASS_COMPLEX:
        return each(value, &AttributeReader::complex);
      case OPC_CLASS_STRING:
        return each(value, &AttributeReader::string);
      case OPC_CLASS_TYPE:
        return each(value, &AttributeReader::type);
      case OPC_CLASS_SHAPE:
        return each(value, &AttributeReader::shape);
      case OPC_CLASS_TENSOR:
        return each(value, &AttributeReader::tensor);
      default:
        return each(value, &AttributeReader::func);
    }
  }

 private:
  PyObject* const* itemsOf(PyObject* value, size_t& count) {
    if (isText(value) || !PySequence_Check(value)) scope_.failKind(name_, value, "a sequence");
    return scope_.itemsOf(value, count, name_);
  }

  template <class T>
  opc_value each(PyObject* value, T (AttributeReader::*element)(PyObject*)) {
    size_t count = 1;
    PyObject* const* items = rt::isList(attribute_) ? itemsOf(value, count) : &value;
    T* elements = scope_.takeZeroed<T>(count);
    for (size_t i = 0; i < count; ++i) {
      if (PyArray_Check(items[i])) scope_.refuseMasks(items[i], name_);
      elements[i] = (this->*element)(items[i]);
    }
    return {elements, count, true};
  }

  bool truth(PyObject* value) {
    if (!PyBool_Check(value) && !PyObject_TypeCheck(value, &PyBoolArrType_Type))
      scope_.failKind(name_, value, "a bool");
    return PyObject_IsTrue(value) == 1;
  }

  int64_t integer(PyObject* value) {
    if (!PyIndex_Check(value)) scope_.failKind(name_, value, "an integer");
    PyObject* index = scope_.keep(PyNumber_Index(value), name_);
    const int64_t number = attribute_.of == OPC_CLASS_UNSIGNED ? static_cast<int64_t>(PyLong_AsUnsignedLongLong(index))
                                                               : PyLong_AsLongLong(index);
    if (number != -1 || PyErr_Occurred() == nullptr) return number;
    PyErr_Clear();
    const char* kind = attribute_.type != 0 ? library->types[attribute_.type].name : "int64";
    const int bits = attribute_.type != 0 ? library->types[attribute_.type].dtype.bits : 64;
    const bool isSigned = attribute_.of != OPC_CLASS_UNSIGNED;
    const unsigned long long most = UINT64_MAX >> (64 - bits) >> (isSigned ? 1 : 0);
    scope_.fail(PyExc_ValueError, "%s is %S, but must fit %s, from %lld to %llu", name_, index, kind,
                isSigned ? -static_cast<long long>(most) - 1 : 0, most);
  }

  double real(PyObject* value) {
    if (PyObject_TypeCheck(value, &PyComplexFloatingArrType_Type)) scope_.failKind(name_, value, "a real number");
    const double number = PyFloat_AsDouble(value);
    if (number == -1 && PyErr_Occurred() != nullptr) scope_.blame(name_);
    return number;
  }

  opc_complex complex(PyObject* value) {
    if (isText(value)) scope_.failKind(name_, value, "a number");
    PyObject* number =
        scope_.keep(PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyComplex_Type), "(O)", value), name_);
    return {PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)};
  }

  opc_string string(PyObject* value) {
    if (!isText(value)) scope_.failKind(name_, value, "a string");
    if (PyBytes_Check(value)) return {PyBytes_AsString(value), static_cast<size_t>(PyBytes_Size(value))};
    Py_ssize_t size = 0;
    const char* data = PyUnicode_AsUTF8AndSize(value, &size);
    if (data == nullptr) scope_.blame(name_);
    return {data, static_cast<size_t>(size)};
  }

  // opc's name for it, or whatever numpy.dtype takes. An integer stands for its quantized type too.
  opc_type type(PyObject* value) {
    if (const opc_type named = PyUnicode_Check(value) ? typeNamed(string(value).data) : 0) return named;
    PyArray_Descr* dtype = nullptr;
    if (value == Py_None) scope_.failKind(name_, value, "a dtype");
    if (PyArray_DescrConverter(value, &dtype) == 0) scope_.blame(name_);
    scope_.keep(dtype);
    const opc_type given = scope_.typeOf(dtype);
    if (given == 0) scope_.fail(PyExc_TypeError, "%s is %S, which no op takes", name_, dtype);
    for (size_t i = 0; i < attribute_.allowed.count; ++i) {
      if (const auto allowed = rt::element<opc_type>(attribute_.allowed, i); looksAlike(allowed, given)) return allowed;
    }
    return given;
  }

  opc_shape shape(PyObject* value) {
    if (value == Py_None) return {-1, nullptr};
    size_t rank = 0;
    PyObject* const* items = itemsOf(value, rank);
    auto* sizes = scope_.takeZeroed<int64_t>(rank);
    for (size_t d = 0; d < rank; ++d) sizes[d] = items[d] == Py_None ? -1 : integer(items[d]);
    return {static_cast<int32_t>(rank), sizes};
  }

  opc_tensor_value tensor(PyObject* value) {
    auto* given = scope_.takeZeroed<DLTensor>(1);
    *given = tensorToRead(scope_, value, name_);
    return {given, {}};
  }

  opc_func func(PyObject* value) { return {string(value), nullptr}; }

  Keeper& scope_;
  const opc_attribute& attribute_;
  const char* name_;
};

// None is "not given", but for a shape that has no default, where it is an unknown rank.
inline opc_value* readAttributes(Keeper& keeper, PyObject* const* values) {
  auto* attributes = keeper.takeZeroed<opc_value>(keeper.op.attribute_count);
  for (size_t i = 0; i < keeper.op.attribute_count; ++i) {
    const opc_attribute& attribute = keeper.op.attributes[i];
    if (values[i] != Py_None || (attribute.of == OPC_CLASS_SHAPE && !attribute.default_value.given)) {
      attributes[i] = AttributeReader(keeper, attribute).read(values[i]);
    }
  }
  return attributes;
}

}  // namespace opc::numpy

#endif
