// Python's objects, errors and dtypes, on the limited API.
#ifndef OPC_RUNTIME_PYTHON_NUMPY_OBJECTS_H
#define OPC_RUNTIME_PYTHON_NUMPY_OBJECTS_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>  // and not arrayscalars.h, which in NumPy 1.24 needs the full API
#include <unistd.h>

#include <cstring>
#include <vector>

#include "runtime/abi.h"
#include "runtime/call/invocation.h"

namespace opc::numpy {

// Thrown once Python's error is set.
struct Raised {};

// Once Python is exiting, it ends a daemon thread that asks for the GIL by unwinding the thread's stack. That would
// abort in the library, or run destructors without the GIL. So `catch (...)` stops the thread with this instead.
[[noreturn]] inline void sleepUntilExit() {
  for (;;) pause();
}

struct TypeEntry {
  const char* name = nullptr;      // NumPy's; null if it has none
  PyArray_Descr* dtype = nullptr;  // once it has been needed
};

inline const opc_library* library;          // of any module: they all have the same types and functions
inline PyObject* helpers;                   // the module _numpy
inline std::vector<TypeEntry> types;        // by opc_type
inline opc_type builtinTypes[NPY_USERDEF];  // by NumPy's number, once seen
inline opc_type stringType;

inline PyArrayObject* asArray(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }

inline bool looksAlike(opc_type a, opc_type b) {
  return rt::sameDtype(library->types[a].dtype, library->types[b].dtype);
}

// 0 if no type has the name.
inline opc_type typeNamed(const char* name) {
  for (size_t type = 0; type < library->type_count; ++type) {
    const char* own = library->types[type].name;
    if (own != nullptr && std::strcmp(own, name) == 0) return static_cast<opc_type>(type);
  }
  return 0;
}

// The memory and the references that last for one call.
class Keeper : public rt::Arena {
 public:
  explicit Keeper(const opc_op& op) : op(op) {}
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper() {
    try {
      for (Kept* kept = kept_; kept != nullptr; kept = kept->next) Py_DECREF(kept->object);
    } catch (...) {
      sleepUntilExit();
    }
  }

  const opc_op& op;

  // Takes the result of a function of Python's. If that failed, the message gets the argument's name.
  PyObject* keep(void* object, const char* name = nullptr) {
    if (object == nullptr) blame(name);
    kept_ = &(*take<Kept>(1) = {static_cast<PyObject*>(object), kept_});
    return kept_->object;
  }

  // `format` is PyUnicode_FromFormat's.
  template <class... Values>
  [[noreturn, gnu::cold]] void fail(PyObject* error, const char* format, Values... values) {
    PyErr_Format(error, "%s: %U", op.name, keep(PyUnicode_FromFormat(format, values...)));
    throw Raised{};
  }

  [[noreturn, gnu::cold]] void failKind(const char* name, PyObject* value, const char* wanted) {
    PyErr_Clear();
    PyObject* kind = keep(PyObject_GetAttrString(reinterpret_cast<PyObject*>(Py_TYPE(value)), "__name__"));
    fail(PyExc_TypeError, "%s must be %s, not %U", name, wanted, kind);
  }

  [[noreturn, gnu::cold]] void blame(const char* name) {
    const bool wrongType = PyErr_ExceptionMatches(PyExc_TypeError) != 0;
    const bool wrongValue = PyErr_ExceptionMatches(PyExc_ValueError) || PyErr_ExceptionMatches(PyExc_OverflowError);
    if (name == nullptr || !(wrongType || wrongValue)) throw Raised{};
    PyObject* parts[3];
    PyErr_Fetch(&parts[0], &parts[1], &parts[2]);
    PyErr_NormalizeException(&parts[0], &parts[1], &parts[2]);
    for (PyObject* part : parts) {
      if (part != nullptr) keep(part);
    }
    fail(wrongType ? PyExc_TypeError : PyExc_ValueError, "%s: %S", name, parts[1]);
  }

  // A mask can hide only in a subclass of an array, or in a container.
  void refuseMasks(PyObject* value, const char* name) {
    if (PyArray_CheckExact(value) || PyLong_Check(value) || PyFloat_Check(value) || PyUnicode_Check(value) ||
        PyObject_TypeCheck(value, &PyGenericArrType_Type)) {
      return;
    }
    keep(PyObject_CallMethod(helpers, "refuse_masks", "(O)", value), name);
  }

  // A copy of a sequence's items, which another thread cannot change.
  PyObject* const* itemsOf(PyObject* sequence, size_t& count, const char* name) {
    PyObject* tuple = keep(PySequence_Tuple(sequence), name);
    count = static_cast<size_t>(PyTuple_Size(tuple));
    auto* items = takeZeroed<PyObject*>(count);
    for (size_t i = 0; i < count; ++i) items[i] = PyTuple_GetItem(tuple, static_cast<Py_ssize_t>(i));
    return items;
  }

  // 0 if opc has no such type.
  opc_type typeOf(PyArray_Descr* dtype) {
    if (std::strchr("SUOT", dtype->kind) != nullptr) return stringType;
    const bool builtin = dtype->type_num >= 0 && dtype->type_num < NPY_USERDEF;
    if (builtin && builtinTypes[dtype->type_num] != 0) return builtinTypes[dtype->type_num];
    for (size_t type = 0; !builtin && type < types.size(); ++type) {
      if (types[type].dtype != nullptr && types[type].dtype->typeobj == dtype->typeobj)
        return static_cast<opc_type>(type);
    }
    PyObject* name = keep(PyObject_GetAttrString(reinterpret_cast<PyObject*>(dtype), "name"));
    const char* text = PyUnicode_AsUTF8AndSize(name, nullptr);
    if (text == nullptr) throw Raised{};
    const opc_type type = typeNamed(text);
    if (types[type].name == nullptr) return 0;
    if (builtin) return builtinTypes[dtype->type_num] = type;
    return dtypeOf(type, nullptr)->typeobj == dtype->typeobj ? type : 0;
  }

  PyArray_Descr* dtypeOf(opc_type type, const char* name) {
    TypeEntry& entry = types[type];
    if (entry.dtype != nullptr) return entry.dtype;
    if (entry.name == nullptr)
      fail(PyExc_TypeError, "%s has type %s, which NumPy lacks", name, library->types[type].name);
    PyObject* dtype = keep(PyObject_CallMethod(helpers, "dtype_named", "s", entry.name), name);
    return entry.dtype = reinterpret_cast<PyArray_Descr*>(Py_NewRef(dtype));
  }

 private:
  struct Kept {
    PyObject* object;
    Kept* next;
  };

  Kept* kept_ = nullptr;
};

}  // namespace opc::numpy

#endif
