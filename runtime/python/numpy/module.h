// The extension module of a NumPy binding. Its one function calls any op. Include it in one file.
#ifndef OPC_RUNTIME_PYTHON_NUMPY_MODULE_H
#define OPC_RUNTIME_PYTHON_NUMPY_MODULE_H

#include "runtime/call/float_mode.h"
#include "runtime/python/numpy/attributes.h"
#include "runtime/python/numpy/entry.h"
#include "runtime/python/numpy/inputs.h"

namespace opc::numpy {

class Call {
 public:
  // The arguments are the inputs, the attributes, and `out`.
  Call(Keeper& keeper, PyObject* const* arguments)
      : scope_(keeper),
        op_(keeper.op),
        attributes_(readAttributes(scope_, arguments + op_.input_count)),
        inputs_(InputReader(scope_, attributes_).read(arguments)),
        outputs_(scope_.takeZeroed<opc_outputs>(op_.output_count)),
        arrays_(scope_.takeZeroed<PyObject**>(op_.output_count)) {
    takeOutputs(arguments[op_.input_count + op_.attribute_count]);
  }

  PyObject* run() {
    opc_context context = {};
    context.size = sizeof(context);
    context.user = this;
    context.allocate_output = allocateOutput;
    context.allocate_string = allocateString;
    releaseIfReady();
    const opc_status status = library->run(&op_, &context, attributes_, inputs_, outputs_, &error_);
    acquire();
    check(status);
    if (op_.output_count == 0) return Py_NewRef(Py_None);
    if (op_.output_count == 1) return Py_NewRef(result(0));
    PyObject* tuple = scope_.keep(PyTuple_New(static_cast<Py_ssize_t>(op_.output_count)));
    for (size_t i = 0; i < op_.output_count; ++i)
      PyTuple_SetItem(tuple, static_cast<Py_ssize_t>(i), Py_NewRef(result(i)));
    return Py_NewRef(tuple);
  }

 private:
  void check(opc_status status) {
    if (status == OPC_OK) return;
    if (PyErr_Occurred() != nullptr) throw Raised{};
    PyErr_Format(scope_.keep(PyObject_CallMethod(helpers, "error_class", "i", status)), "%s", error_.message);
    throw Raised{};
  }

  static bool hasDeclaredShape(const opc_argument& output) {
    for (int d = 0; d < output.rank; ++d) {
      if (output.dimensions[d].text[0] == '?') return false;
    }
    return output.rank >= 0;
  }

  size_t lengthOf(size_t output) {
    if (!rt::has(op_.outputs[output], OPC_ARGUMENT_LIST)) return 1;
    auto* infos = scope_.takeZeroed<opc_tensor_infos>(op_.output_count);
    check(library->infer(&op_, attributes_, inputs_, infos, &error_));
    return infos[output].count;
  }

  void takeOutputs(PyObject* const& out) {
    PyObject* const* values = &out;
    if (out != Py_None && op_.output_count > 1) {
      if (!PyTuple_Check(out) && !PyList_Check(out))
        scope_.failKind("out", out, "a tuple with an entry for each output");
      size_t count = 0;
      values = scope_.itemsOf(out, count, "out");
      if (count != op_.output_count) {
        scope_.fail(PyExc_ValueError, "out has %zu entries, but there are %zu outputs", count, op_.output_count);
      }
    }
    for (size_t i = 0; i < op_.output_count; ++i) {
      const opc_argument& output = op_.outputs[i];
      PyObject* const& value = out == Py_None ? out : values[i];
      const Given given = givenFor(scope_, output, value);
      const size_t count = value == Py_None ? lengthOf(i) : given.count;
      outputs_[i] = {scope_.takeZeroed<DLTensor>(count), count};
      arrays_[i] = scope_.takeZeroed<PyObject*>(count);
      for (size_t item = 0; item < given.count; ++item) {
        arrays_[i][item] = given.items[item];
        outputs_[i].items[item] = tensorToWrite(scope_, given.items[item], output.name);
      }
      if (value == Py_None && hasDeclaredShape(output)) unallocated_ += count;
    }
  }

  // The library allocates the outputs of declared shape just before the kernel starts. The GIL is kept until then,
  // since getting it back can mean waiting for another thread.
  void releaseIfReady() {
    if (unallocated_ == 0) released_ = PyEval_SaveThread();
  }

  void acquire() {
    if (released_ != nullptr) PyEval_RestoreThread(released_);
    released_ = nullptr;
  }

  void* allocate(size_t output, size_t item, opc_type type, int rank, const int64_t* shape) {
    npy_intp sizes[OPC_MAX_RANK];
    for (int d = 0; d < rank; ++d) sizes[d] = static_cast<npy_intp>(shape[d]);
    const char* name = op_.outputs[output].name;
    PyArray_Descr* dtype = type == stringType ? PyArray_DescrFromType(NPY_OBJECT) : scope_.dtypeOf(type, name);
    if (type != stringType) Py_INCREF(reinterpret_cast<PyObject*>(dtype));
    PyObject* array = PyArray_NewFromDescr(&PyArray_Type, dtype, rank, sizes, nullptr, nullptr, 0, nullptr);
    arrays_[output][item] = scope_.keep(array, name);
    if (type == stringType) return scope_.takeZeroed<opc_string>(static_cast<size_t>(PyArray_SIZE(asArray(array))));
    return PyArray_DATA(asArray(array));
  }

  static void* allocateOutput(void* user, size_t output, size_t item, int32_t type, int32_t rank, const int64_t* shape,
                              size_t) {
    Call& call = *static_cast<Call*>(user);
    void* data = nullptr;
    try {
      call.acquire();
      if (PyErr_Occurred() == nullptr) data = call.allocate(output, item, type, rank, shape);
    } catch (const Raised&) {
      // The library's own message says more about a lack of memory. Any other error is kept for `run`.
      if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_MemoryError)) PyErr_Clear();
    } catch (const std::exception&) {
      data = nullptr;
    } catch (...) {
      sleepUntilExit();
    }
    if (hasDeclaredShape(call.op_.outputs[output])) --call.unallocated_;
    call.releaseIfReady();
    return data;
  }

  // Without the GIL.
  static char* allocateString(void* user, size_t bytes) {
    try {
      return static_cast<Call*>(user)->scope_.takeZeroed<char>(bytes);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  PyObject* finish(size_t output, size_t item) {
    PyObject* array = arrays_[output][item];
    if (array == nullptr) {  // an empty one, which the library did not miss
      if (PyErr_Occurred() == nullptr) PyErr_NoMemory();
      throw Raised{};
    }
    if (PyArray_TYPE(asArray(array)) != NPY_OBJECT) return array;
    const auto* strings = static_cast<const opc_string*>(outputs_[output].items[item].data);
    auto* objects = static_cast<PyObject**>(PyArray_DATA(asArray(array)));
    for (npy_intp i = 0, count = PyArray_SIZE(asArray(array)); i < count; ++i) {
      objects[i] = PyBytes_FromStringAndSize(strings[i].data, static_cast<Py_ssize_t>(strings[i].size));
      if (objects[i] == nullptr) throw Raised{};
    }
    return array;
  }

  PyObject* result(size_t output) {
    if (!rt::has(op_.outputs[output], OPC_ARGUMENT_LIST)) return finish(output, 0);
    PyObject* list = scope_.keep(PyList_New(0));
    for (size_t item = 0; item < outputs_[output].count; ++item) {
      if (PyList_Append(list, finish(output, item)) != 0) throw Raised{};
    }
    return list;
  }

  Keeper& scope_;
  const opc_op& op_;
  const opc_value* attributes_;
  const opc_inputs* inputs_;
  opc_outputs* outputs_;
  PyObject*** arrays_;  // by output, then by item
  size_t unallocated_ = 0;
  PyThreadState* released_ = nullptr;
  opc_error error_;
};

inline const opc_library*& libraryOf(PyObject* module) {
  return *static_cast<const opc_library**>(PyModule_GetState(module));
}

inline PyObject* call(PyObject* module, PyObject* const* arguments, Py_ssize_t count) {
  const opc_library& own = *libraryOf(module);
  const size_t index = count > 0 ? PyLong_AsSize_t(arguments[0]) : SIZE_MAX;
  const opc_op* op = index < own.op_count && helpers != nullptr ? &own.ops[index] : nullptr;
  if (op == nullptr || static_cast<size_t>(count) != op->input_count + op->attribute_count + 2) {
    return PyErr_Format(PyExc_TypeError, "%s has no such op", own.package);
  }
  const rt::StandardFloatMode mode;  // for the conversions of Python's numbers
  Keeper keeper(*op);
  try {
    return Call(keeper, arguments + 1).run();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::exception&) {
    return PyErr_NoMemory();
  } catch (...) {
    sleepUntilExit();
  }
}

inline PyObject* start(PyObject*, PyObject* module) {
  helpers = Py_NewRef(module);
  return Py_NewRef(Py_None);
}

void* createModule(const opc_library* ops, const TypeName* names, size_t count) {
  import_array();
  library = ops;
  stringType = typeNamed("string");
  types.resize(ops->type_count);
  for (size_t i = 0; i < count; ++i) types[names[i].type].name = names[i].name;
  static PyMethodDef methods[] = {
      {"call", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)), METH_FASTCALL, nullptr},
      {"start", start, METH_O, nullptr},
      {}};
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "_native", nullptr, sizeof(void*), methods, nullptr, nullptr, nullptr, nullptr};
  PyObject* module = PyModule_Create(&definition);
  if (module != nullptr) libraryOf(module) = ops;
  return module;
}

}  // namespace opc::numpy

#endif
