// The child process of `opc run` and `opc test`: makes each call once, and looks for writes where there must be none.
#include "runtime/runner/frame.h"

namespace opc::runner {
namespace {

constexpr int kCanary = 0xa5;

class GuardedFrame final : Frame {
 public:
  using Frame::Frame;

  ~GuardedFrame() override {
    for (const Mapping* mapping = mappings_; mapping != nullptr; mapping = mapping->previous) {
      munmap(mapping->start, mapping->size);
    }
  }

  void serve(Writer& out) {
    read();
    reply(out, call());
  }

 private:
  struct Mapping {
    Mapping* previous;
    void* start;
    size_t size;
  };

  size_t usableFor(size_t size) const { return (size / page_ + 2) * page_; }

  // The memory ends at an unmapped page, and has a canary and another such page before it.
  char* place(size_t size) override {
    const size_t usable = usableFor(size);
    void* start = mmap(nullptr, usable + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    auto* mapping = make<Mapping>(1);
    *mapping = {mappings_, start, usable + 2 * page_};
    mappings_ = mapping;
    char* first = static_cast<char*>(start) + page_;
    if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) return nullptr;
    std::memset(first, kCanary, usable - size);
    return first + usable - size;
  }

  void load(Stored& stored, size_t /*rank*/) override {
    stored.size = stored.original.size;
    stored.data = place(stored.size);
    if (stored.data == nullptr) die("cannot allocate the arguments");
    std::memcpy(stored.data, stored.original.data, stored.size);
  }

  bool strayed(const Argument& argument, bool written) const {
    for (size_t i = 0; i < argument.count; ++i) {
      const Stored& stored = argument.stored[i];
      if (stored.data == nullptr) continue;
      for (const char* byte = stored.data + stored.size - usableFor(stored.size); byte != stored.data; ++byte) {
        if (*byte != static_cast<char>(kCanary)) return true;
      }
      if (!written && std::memcmp(stored.data, stored.original.data, stored.original.size) != 0) return true;
    }
    return false;
  }

  // The name of an argument that was written where it must not be, or "".
  const char* strayWrite() const {
    for (size_t i = 0; i < op_.input_count; ++i) {
      if (strayed(inputs_[i], isRef(i))) return op_.inputs[i].name;
    }
    for (size_t i = 0; i < op_.output_count; ++i) {
      if (strayed(outputs_[i], true)) return op_.outputs[i].name;
    }
    return "";
  }

  void writeTensor(Writer& out, const DLTensor& tensor, const Stored& stored) const {
    out.number(stored.type);
    out.number(tensor.ndim);
    for (int d = 0; d < tensor.ndim; ++d) out.number(stored.shape[d]);
    out.number(tensor.strides != nullptr ? tensor.ndim : 0);
    for (int d = 0; tensor.strides != nullptr && d < tensor.ndim; ++d) out.number(tensor.strides[d]);
    out.number(stored.offset);
    if (!holdsStrings(stored.type)) return out.bytes(stored.data, stored.size);
    const auto* strings = reinterpret_cast<const opc_string*>(stored.data);
    const size_t count = stored.size / sizeof(opc_string);
    out.count(count);
    for (size_t i = 0; i < count; ++i) out.bytes(strings[i].data, strings[i].size);
  }

  // After a failure, an output that was blank is blank again, and strings may point to freed memory.
  void writeArgument(Writer& out, const Argument& argument, bool succeeded) const {
    size_t count = argument.count;
    for (size_t i = 0; i < argument.count && !succeeded; ++i) {
      if (argument.tensors[i].data == nullptr || holdsStrings(argument.stored[i].type)) count = 0;
    }
    out.count(count);
    for (size_t i = 0; i < count; ++i) writeTensor(out, argument.tensors[i], argument.stored[i]);
  }

  void reply(Writer& out, opc_status status) const {
    const char* stray = strayWrite();
    out.number(status);
    out.bytes(error_.message, std::strlen(error_.message));
    out.bytes(stray, std::strlen(stray));
    for (size_t i = 0; i < op_.input_count; ++i)
      writeArgument(out, isRef(i) ? inputs_[i] : Argument{}, status == OPC_OK);
    for (size_t i = 0; i < op_.output_count; ++i) writeArgument(out, outputs_[i], status == OPC_OK);
    out.flush();
  }

  const size_t page_ = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  Mapping* mappings_ = nullptr;
};

}  // namespace
}  // namespace opc::runner

int main() {
  using namespace opc::runner;
  becomeChild();
  Reader in;
  Writer out;
  const auto seconds = static_cast<unsigned>(in.number());
  for (size_t calls = in.count(); calls > 0; --calls) {
    alarm(seconds);
    GuardedFrame(in).serve(out);
  }
}
