// What an eager call needs beyond PyTorch's stable interface: Python's own stable one, and a few symbols of PyTorch's.
// All are looked up while the program runs, so the binary also loads where they are missing.
#ifndef OPC_RUNTIME_PYTHON_TORCH_INTERNALS_H
#define OPC_RUNTIME_PYTHON_TORCH_INTERNALS_H

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/python/torch/stable.h"

namespace opc::pytorch {

// A PyObject.
struct Object {
  ptrdiff_t references;
  const Object* type;
};

// A PyMethodDef.
struct Method {
  static constexpr int kFastCall = 0x80;

  const char* name;
  Object* (*function)(Object* self, Object* const* arguments, ptrdiff_t count);
  int flags;
  const char* documentation;
};

// A THPVariable. Its at::Tensor is one pointer, and a handle is the address of such a tensor.
struct Variable {
  Object object;
  const char* implementation;

  AtenTensorHandle handle() { return reinterpret_cast<AtenTensorHandle>(&implementation); }
};

// What _torch_eager.py has found out, after making sure of the layouts above.
struct Findings {
  const Object* tensorType;
  const Object* parameterType;
  size_t keysOffset;      // of the dispatch keys in a c10::TensorImpl
  uint64_t plainKeys;     // all that an ordinary dense tensor may have
  uint64_t autogradKeys;  // those that inference mode changes, and that its tensors lack
};

class Symbols {
 public:
  bool complete() const { return complete_; }

 protected:
  explicit Symbols(void* library) : library_(library) {}

  template <class T>
  T* find(const char* name) {
    void* address = dlsym(library_, name);
    complete_ = complete_ && address != nullptr;
    return reinterpret_cast<T*>(address);
  }

 private:
  void* library_;
  bool complete_ = true;
};

#define OPC_SYMBOL(member, name, ...) std::add_pointer_t<__VA_ARGS__> const member = find<__VA_ARGS__>(name)

struct Python : Symbols {
  Python() : Symbols(RTLD_DEFAULT) {}

  OPC_SYMBOL(none, "_Py_NoneStruct", Object);
  OPC_SYMBOL(yes, "_Py_TrueStruct", Object);
  OPC_SYMBOL(no, "_Py_FalseStruct", Object);
  OPC_SYMBOL(notImplemented, "_Py_NotImplementedStruct", Object);
  OPC_SYMBOL(intType, "PyLong_Type", Object);
  OPC_SYMBOL(floatType, "PyFloat_Type", Object);
  OPC_SYMBOL(stringType, "PyUnicode_Type", Object);
  OPC_SYMBOL(listType, "PyList_Type", Object);
  OPC_SYMBOL(tupleType, "PyTuple_Type", Object);
  OPC_SYMBOL(runtimeError, "PyExc_RuntimeError", Object*);
  OPC_SYMBOL(retain, "Py_IncRef", void(Object*));
  OPC_SYMBOL(release, "Py_DecRef", void(Object*));
  OPC_SYMBOL(newFunction, "PyCFunction_NewEx", Object*(Method*, Object*, Object*));
  OPC_SYMBOL(fromAddress, "PyLong_FromVoidPtr", Object*(void*));
  OPC_SYMBOL(toAddress, "PyLong_AsVoidPtr", void*(Object*));
  OPC_SYMBOL(toInteger, "PyLong_AsLongLongAndOverflow", long long(Object*, int*));
  OPC_SYMBOL(toFloat, "PyFloat_AsDouble", double(Object*));
  OPC_SYMBOL(toText, "PyUnicode_AsUTF8AndSize", const char*(Object*, ptrdiff_t*));
  OPC_SYMBOL(toTuple, "PySequence_Tuple", Object*(Object*));
  OPC_SYMBOL(tupleSize, "PyTuple_Size", ptrdiff_t(Object*));
  OPC_SYMBOL(tupleItem, "PyTuple_GetItem", Object*(Object*, ptrdiff_t));
  OPC_SYMBOL(newTuple, "PyTuple_New", Object*(ptrdiff_t));
  OPC_SYMBOL(setInTuple, "PyTuple_SetItem", int(Object*, ptrdiff_t, Object*));
  OPC_SYMBOL(newList, "PyList_New", Object*(ptrdiff_t));
  OPC_SYMBOL(setInList, "PyList_SetItem", int(Object*, ptrdiff_t, Object*));
  OPC_SYMBOL(raise, "PyErr_SetString", void(Object*, const char*));
  OPC_SYMBOL(clearError, "PyErr_Clear", void());
  OPC_SYMBOL(unlock, "PyEval_SaveThread", void*());
  OPC_SYMBOL(lock, "PyEval_RestoreThread", void(void*));
};

struct Torch : Symbols {
  Torch() : Symbols(dlopen("libtorch_python.so", RTLD_LAZY | RTLD_NOLOAD)) {}

  OPC_SYMBOL(wrap, "_Z16THPVariable_WrapON2at10TensorBaseE", Object*(AtenTensorHandle));
  OPC_SYMBOL(requiresGrad, "_ZNK3c1010TensorImpl13requires_gradEv", bool(const char*));
  OPC_SYMBOL(bumpVersion, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE", void(AtenTensorHandle));
  OPC_SYMBOL(hasFunctionMode, "_ZN2at4impl27torch_function_mode_enabledEv", bool());
  OPC_SYMBOL(hasObservers, "_ZN2at12hasCallbacksEv", bool());

  // The keys that the calling thread includes or excludes otherwise than by default: two words.
  const uint64_t* findChangedKeys() { return find<uint64_t>("_ZN3c104impl26raw_local_dispatch_key_setE"); }
};

#undef OPC_SYMBOL

}  // namespace opc::pytorch

#endif
