// What a hand-written kernel is given besides its tensors and attributes, and what it returns.
#ifndef OPC_RUNTIME_STUB_CALL_H
#define OPC_RUNTIME_STUB_CALL_H

#include <atomic>
#include <exception>
#include <optional>
#include <string>

#include "runtime/cpu/threads.h"
#include "runtime/stub/views.h"

namespace opc {

struct [[nodiscard]] Status {
  opc_status code = OPC_OK;
  std::string message;  // the op's name is put in front
};

inline Status ok() { return {}; }
inline Status notImplemented() { return {OPC_NOT_IMPLEMENTED, "not implemented"}; }

namespace rt {

inline void append(std::string& text, std::string_view part) { text += part; }

template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
void append(std::string& text, Number number) {
  text += std::to_string(number);
}

template <class T>
void append(std::string& text, const List<T>& list) {
  text += '[';
  for (size_t i = 0; i < list.size(); ++i) {
    if (i > 0) text += ", ";
    append(text, list[i]);
  }
  text += ']';
}

}  // namespace rt

// The message is the parts joined: strings, numbers, and lists such as shapes.
template <class... Parts>
Status invalidArgument(const Parts&... parts) {
  Status status{OPC_INVALID_ARGUMENT, {}};
  (rt::append(status.message, parts), ...);
  return status;
}

class Call {
 public:
  explicit Call(rt::Invocation& invocation) : invocation_(invocation) {}

  const opc_context& context() const { return *invocation_.context; }

  // The sizes of a run that an input binds, or of a `size` member that is a list.
  List<int64_t> sizes(const char* name) const {
    const auto& list = rt::sizesNamed(invocation_, name).list;
    return {static_cast<const int64_t*>(list.items), static_cast<size_t>(list.length)};
  }

  // A copy of the text that can be stored in an output. Only for the calling thread.
  String string(std::string_view text) const {
    char* copy = invocation_.arena.take<char>(text.size());
    return {{copy, text.copy(copy, text.size())}};
  }

  // Calls function(begin, end) for ranges that together cover 0 to below count, on the host's threads or the
  // library's. No range is shorter than `grain`, unless there is only one. The first exception is thrown on.
  template <class Function>
  void parallelFor(int64_t count, int64_t grain, const Function& function) const {
    const int64_t most = count / (grain > 1 ? grain : 1);
    const int threads = most > 1 ? rt::availableThreads(context()) : 1;
    const int64_t parts = most < threads ? most : threads;
    if (parts <= 1) {
      if (count > 0) function(int64_t{0}, count);
      return;
    }
    std::atomic<bool> failed{false};
    std::exception_ptr failure;
    const auto start = [&](int64_t i) { return count / parts * i + (i < count % parts ? i : count % parts); };
    auto part = [&](int64_t i) {
      try {
        function(start(i), start(i + 1));
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    };
    const auto task = [](void* closure, int64_t i) { (*static_cast<decltype(part)*>(closure))(i); };
    rt::parallelFor(context(), static_cast<int>(parts), task, &part);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  rt::Invocation& invocation_;
};

}  // namespace opc

#endif
