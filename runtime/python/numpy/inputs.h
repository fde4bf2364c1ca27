// A call's inputs. Python's own numbers and lists have no type, and take the one that the op needs.
#ifndef OPC_RUNTIME_PYTHON_NUMPY_INPUTS_H
#define OPC_RUNTIME_PYTHON_NUMPY_INPUTS_H

#include "runtime/call/tables.h"
#include "runtime/python/numpy/tensors.h"

namespace opc::numpy {

inline bool isUntyped(PyObject* value) {
  return !PyArray_Check(value) && (PyLong_Check(value) || PyFloat_CheckExact(value) || PyComplex_CheckExact(value) ||
                                   PyList_Check(value) || PyTuple_Check(value) || PyRange_Check(value));
}

// The objects that a caller gave for an argument.
struct Given {
  PyObject* const* items;
  size_t count;
};

inline Given givenFor(Keeper& keeper, const opc_argument& argument, PyObject* const& value) {
  if (value == Py_None) return {nullptr, 0};
  if (!rt::has(argument, OPC_ARGUMENT_LIST)) return {&value, 1};
  if (!PyList_Check(value) && !PyTuple_Check(value)) keeper.failKind(argument.name, value, "a list or tuple of arrays");
  Given given{};
  given.items = keeper.itemsOf(value, given.count, argument.name);
  return given;
}

class InputReader {
 public:
  InputReader(Keeper& keeper, const opc_value* attributes)
      : scope_(keeper),
        op_(keeper.op),
        attributes_(attributes),
        given_(keeper.takeZeroed<Given>(op_.input_count)),
        inputs_(keeper.takeZeroed<opc_inputs>(op_.input_count)) {}

  const opc_inputs* read(PyObject* const* values) {
    bool untyped = false;
    for (size_t i = 0; i < op_.input_count; ++i) {
      const opc_argument& input = op_.inputs[i];
      if (values[i] == Py_None && !rt::has(input, OPC_ARGUMENT_OPTIONAL))
        scope_.failKind(input.name, Py_None, "an array");
      given_[i] = givenFor(scope_, input, values[i]);
      auto* tensors = scope_.takeZeroed<DLTensor>(given_[i].count);
      inputs_[i] = {tensors, given_[i].count};
      for (size_t item = 0; item < given_[i].count; ++item) {
        PyObject* value = given_[i].items[item];
        if (rt::has(input, OPC_ARGUMENT_REF)) {
          tensors[item] = tensorToWrite(scope_, value, input.name);
        } else if (isUntyped(value)) {
          scope_.refuseMasks(value, input.name);
          untyped = true;
        } else {
          tensors[item] = tensorToRead(scope_, value, input.name);
        }
      }
    }
    if (untyped) convertUntyped();
    return inputs_;
  }

 private:
  DLTensor& tensor(size_t input, size_t item) const { return const_cast<DLTensor&>(inputs_[input].items[item]); }
  bool isRead(size_t input, size_t item) const { return tensor(input, item).dtype.bits != 0; }

  [[gnu::cold]] void convertUntyped() {
    auto* chosen = scope_.takeZeroed<opc_type>(op_.attribute_count);
    for (size_t i = 0; i < op_.input_count; ++i) {
      const char* name = op_.inputs[i].name;
      for (size_t item = 0; item < given_[i].count; ++item) {
        if (isRead(i, item)) continue;
        PyObject* value = given_[i].items[item];
        const opc_type type = typeFor(i, item, chosen);
        if (const char* dtype = types[type].name) {
          value = scope_.keep(PyObject_CallMethod(helpers, "convert", "Os", value, dtype), name);
        }
        tensor(i, item) = type == stringType ? stringsOf(scope_, value, name) : tensorToRead(scope_, value, name);
      }
    }
  }

  // 0 leaves the choice to NumPy, and the complaint to the library.
  opc_type typeFor(size_t i, size_t item, opc_type* chosen) {
    const opc_argument& input = op_.inputs[i];
    const int32_t position = input.type_attribute;
    if (position < 0) return input.type;
    const opc_value& named = attributes_[position];
    if (rt::isList(op_.attributes[position])) {
      return item < named.count ? rt::element<opc_type>(named, item) : 0;
    }
    if (chosen[position] == 0)
      chosen[position] = named.given ? rt::element<opc_type>(named) : inferType(position, input.name);
    const auto* rules = static_cast<const rt::Kernels*>(op_.kernels)->rules;
    return rt::has(input, OPC_ARGUMENT_WIDENED) ? rules[chosen[position]].wide : chosen[position];
  }

  // From an array of the same type parameter, or else from all its untyped values.
  opc_type inferType(int32_t position, const char* name) {
    PyObject* values = scope_.keep(PyList_New(0));
    for (size_t i = 0; i < op_.input_count; ++i) {
      if (op_.inputs[i].type_attribute != position || rt::has(op_.inputs[i], OPC_ARGUMENT_WIDENED)) continue;
      for (size_t item = 0; item < given_[i].count; ++item) {
        if (isRead(i, item)) return typeWith(tensor(i, item).dtype);
        if (PyList_Append(values, given_[i].items[item]) != 0) throw Raised{};
      }
    }
    const opc_attribute& attribute = op_.attributes[position];
    const opc_type fallback = attribute.default_value.given ? rt::element<opc_type>(attribute.default_value) : 0;
    if (PyList_Size(values) == 0) return fallback;
    PyObject* allowed = scope_.keep(PyList_New(0));
    for (size_t i = 0; i < attribute.allowed.count; ++i) {
      const char* each = library->types[rt::element<opc_type>(attribute.allowed, i)].name;
      if (PyList_Append(allowed, scope_.keep(PyUnicode_FromString(each))) != 0) throw Raised{};
    }
    PyObject* choice =
        PyObject_CallMethod(helpers, "choose_type", "OOz", values, allowed, library->types[fallback].name);
    return typeNamed(PyUnicode_AsUTF8AndSize(scope_.keep(choice, name), nullptr));
  }

  static opc_type typeWith(DLDataType dtype) {
    opc_type type = 1;
    while (!rt::sameDtype(library->types[type].dtype, dtype)) ++type;
    return type;
  }

  Keeper& scope_;
  const opc_op& op_;
  const opc_value* attributes_;
  Given* given_;
  opc_inputs* inputs_;
};

}  // namespace opc::numpy

#endif
