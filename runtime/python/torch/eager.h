// A function of Python's that calls an op without the dispatcher, whenever that would only pass the call on to the
// twin's kernel. Otherwise it does nothing, and gives NotImplemented.
#ifndef OPC_RUNTIME_PYTHON_TORCH_EAGER_H
#define OPC_RUNTIME_PYTHON_TORCH_EAGER_H

#include <string>

#include "runtime/python/torch/call.h"
#include "runtime/python/torch/internals.h"

namespace opc::pytorch {

struct EagerOp {
  const Python& python;
  Torch& torch;
  Findings findings;
  const opc_op& op;
  std::string passing;
};

class EagerCall {
 public:
  explicit EagerCall(const EagerOp& eager) : eager_(eager), python_(eager.python), op_(eager.op) {}
  EagerCall(const EagerCall&) = delete;
  EagerCall& operator=(const EagerCall&) = delete;

  Object* run(Object* const* arguments, size_t count) {
    Call call(op_, Call::Stack::Lent);
    arena_ = &call.arena();
    StableIValue* stack = nullptr;
    Object* result = nullptr;
    const bool read = attempt([&] {
      stack = arena_->take<StableIValue>(count + op_.output_count);
      if (isWatched() || !readAll(arguments, count, stack)) python_.retain(result = python_.notImplemented);
    });
    if (read && result == nullptr) {
      // Not by a destructor: while Python shuts down, taking its lock ends the thread.
      void* const thread = python_.unlock();
      const bool ran = attempt([&] {
        for (const Link* ref = refs_; ref != nullptr; ref = ref->next)
          eager_.torch.bumpVersion(reinterpret_cast<Variable*>(ref->object)->handle());
        call.run(eager_.passing.c_str(), stack);
      });
      python_.lock(thread);
      if (ran) attempt([&] { result = results(stack); });
    }
    for (const Link* held = held_; held != nullptr; held = held->next) python_.release(held->object);
    if (result == nullptr && !fault_.empty()) python_.raise(*python_.runtimeError, fault_.c_str());
    return result;
  }

 private:
  struct Link {
    Object* object;
    const Link* next;
  };

  template <class Step>
  bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (const std::exception& error) {
      fault_ = error.what();
      return false;
    }
  }

  template <class T>
  const T* keep(const T& value) {
    return &(*arena_->take<T>(1) = value);
  }

  // Autocast, tracing, transforms and dispatch modes all change the thread's keys. The profiler is an observer.
  bool isWatched() const {
    thread_local const uint64_t* changed = nullptr;
    if (changed == nullptr) changed = eager_.torch.findChangedKeys();
    return ((changed[0] | changed[1]) & ~eager_.findings.autogradKeys) != 0 || eager_.torch.hasFunctionMode() ||
           eager_.torch.hasObservers();
  }

  bool readAll(Object* const* arguments, size_t count, StableIValue* stack) {
    size_t next = 0;
    const auto take = [&](bool optional, bool isList, const auto& readItem) {
      if (next == count || !read(arguments[next], optional, isList, stack[next], readItem)) return false;
      ++next;
      return true;
    };
    for (size_t i = 0; i < op_.input_count; ++i) {
      const opc_argument& input = op_.inputs[i];
      const auto item = [&](Object* object, StableIValue& value) {
        return readTensor(object, rt::has(input, OPC_ARGUMENT_REF), value);
      };
      if (!take(rt::has(input, OPC_ARGUMENT_OPTIONAL), rt::has(input, OPC_ARGUMENT_LIST), item)) return false;
    }
    for (size_t i = 0; i < op_.attribute_count; ++i) {
      const opc_attribute& attribute = op_.attributes[i];
      const auto item = [&](Object* object, StableIValue& value) { return readItem(attribute.of, object, value); };
      if (eager_.passing[i] != kLeftOut && !take(eager_.passing[i] == kOptional, passesAsList(attribute), item))
        return false;
    }
    const auto like = [&](Object* object, StableIValue& value) { return readTensor(object, false, value); };
    return (eager_.passing[op_.attribute_count] != kDevice || take(true, false, like)) && next == count;
  }

  template <class ReadItem>
  bool read(Object* object, bool optional, bool isList, StableIValue& value, const ReadItem& readItem) {
    if (optional && object == python_.none) {
      value = 0;
      return true;
    }
    if (!(isList ? readList(object, value, readItem) : readItem(object, value))) return false;
    if (optional) value = box(keep(value));
    return true;
  }

  // The tuple keeps the items alive, whatever another thread does to a list.
  template <class ReadItem>
  bool readList(Object* object, StableIValue& value, const ReadItem& readItem) {
    if (object->type != python_.listType && object->type != python_.tupleType) return false;
    Object* const tuple = python_.toTuple(object);
    if (tuple == nullptr) return giveUp();
    held_ = keep(Link{tuple, held_});
    const auto count = static_cast<size_t>(python_.tupleSize(tuple));
    auto* items = arena_->take<StableIValue>(count);
    for (size_t i = 0; i < count; ++i) {
      if (!readItem(python_.tupleItem(tuple, static_cast<ptrdiff_t>(i)), items[i])) return false;
    }
    value = box(keep(Values{items, count}));
    return true;
  }

  bool readTensor(Object* object, bool isRef, StableIValue& value) {
    const Findings& findings = eager_.findings;
    if (object->type != findings.tensorType && object->type != findings.parameterType) return false;
    auto& variable = *reinterpret_cast<Variable*>(object);
    uint64_t keys = 0;
    std::memcpy(&keys, variable.implementation + findings.keysOffset, sizeof keys);
    if (keys == 0 || (keys & ~findings.plainKeys) != 0) return false;
    if (eager_.torch.requiresGrad(variable.implementation) && aoti_torch_grad_mode_is_enabled()) return false;
    if (isRef && (keys & findings.autogradKeys) != 0) refs_ = keep(Link{object, refs_});
    value = box(variable.handle());
    return true;
  }

  // PyTorch converts whatever is not of the very type, and words the errors.
  bool readItem(opc_class of, Object* object, StableIValue& value) {
    int overflow = 0;
    switch (of) {
      case OPC_CLASS_BOOL:
        value = box(object == python_.yes);
        return object == python_.yes || object == python_.no;
      case OPC_CLASS_SIGNED:
      case OPC_CLASS_UNSIGNED:
      case OPC_CLASS_SHAPE:
        if (object->type != python_.intType) return false;
        value = box(python_.toInteger(object, &overflow));
        return overflow == 0;
      case OPC_CLASS_FLOAT:
      case OPC_CLASS_COMPLEX:
        if (object->type != python_.floatType && object->type != python_.intType) return false;
        value = box(object->type == python_.floatType ? python_.toFloat(object)
                                                      : static_cast<double>(python_.toInteger(object, &overflow)));
        return overflow == 0;
      case OPC_CLASS_STRING: {
        if (object->type != python_.stringType) return false;
        ptrdiff_t size = 0;
        const char* text = python_.toText(object, &size);
        if (text == nullptr) return giveUp();
        value = box(keep(opc_string{text, static_cast<size_t>(size)}));
        return true;
      }
      default:
        return false;
    }
  }

  bool giveUp() const {
    python_.clearError();
    return false;
  }

  // These give null if Python has raised an error.
  Object* results(const StableIValue* stack) const {
    const auto output = [&](size_t i) {
      const auto tensor = [&](StableIValue value) { return eager_.torch.wrap(unbox<AtenTensorHandle>(value)); };
      if (!rt::has(op_.outputs[i], OPC_ARGUMENT_LIST)) return tensor(stack[i]);
      const Values list = *unbox<const Values*>(stack[i]);
      return sequence(python_.newList, python_.setInList, list.count, [&](size_t k) { return tensor(list.items[k]); });
    };
    if (op_.output_count > 1) return sequence(python_.newTuple, python_.setInTuple, op_.output_count, output);
    if (op_.output_count == 1) return output(0);
    python_.retain(python_.none);
    return python_.none;
  }

  template <class Make, class Set, class Item>
  Object* sequence(Make make, Set set, size_t count, const Item& itemAt) const {
    Object* const whole = make(static_cast<ptrdiff_t>(count));
    for (size_t i = 0; whole != nullptr && i < count; ++i) {
      Object* const item = itemAt(i);
      if (item == nullptr) {
        python_.release(whole);
        return nullptr;
      }
      set(whole, static_cast<ptrdiff_t>(i), item);
    }
    return whole;
  }

  const EagerOp& eager_;
  const Python& python_;
  const opc_op& op_;
  rt::Arena* arena_ = nullptr;
  const Link* held_ = nullptr;
  const Link* refs_ = nullptr;  // those that have a version
  std::string fault_;
};

// Null if a symbol is missing. Like the registrations, it lasts as long as the process.
inline Object* eagerFunction(const opc_op& op, const char* passing, const Findings& findings) {
  static const Python python;
  static Torch torch;
  static Method method = {"call",
                          [](Object* self, Object* const* arguments, ptrdiff_t count) {
                            return EagerCall(*static_cast<const EagerOp*>(python.toAddress(self)))
                                .run(arguments, static_cast<size_t>(count));
                          },
                          Method::kFastCall, nullptr};
  if (!python.complete() || torch.findChangedKeys() == nullptr || !torch.complete()) return nullptr;
  Object* const self = python.fromAddress(new EagerOp{python, torch, findings, op, passing});
  return self == nullptr ? nullptr : python.newFunction(&method, self, nullptr);
}

}  // namespace opc::pytorch

#endif
