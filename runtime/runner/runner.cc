// The child process of `opc run` and `opc test`: reads calls from standard input, which is a file, and writes a reply
// for each. driver/wire.cc is the other end, and describes the format. Each call has a frame of its own; what the
// call allocates is freed when it ends.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/abi.h"

extern "C" const opc_library* opc_runner_library();

namespace {

constexpr int kCanary = 0xa5;

[[noreturn]] void die(const char* why) {
  std::perror(why);
  _exit(3);
}

class Reader {
 public:
  Reader() {
    struct stat status = {};
    if (fstat(STDIN_FILENO, &status) != 0) die("cannot read the calls");
    void* file = mmap(nullptr, static_cast<size_t>(status.st_size), PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (file == MAP_FAILED) die("cannot read the calls");
    next_ = static_cast<const char*>(file);
  }

  int64_t number() {
    uint64_t number = 0;
    for (int i = 0; i < 8; ++i) number |= uint64_t{static_cast<unsigned char>(*next_++)} << (8 * i);
    return static_cast<int64_t>(number);
  }
  size_t count() { return static_cast<size_t>(number()); }
  double real() { return __builtin_bit_cast(double, number()); }

  opc_string bytes() {
    const size_t size = count();
    next_ += size;
    return {next_ - size, size};
  }

 private:
  const char* next_;
};

class Writer {
 public:
  // What a kernel prints goes to standard error.
  Writer() : file_(fdopen(dup(STDOUT_FILENO), "wb")) {
    if (file_ == nullptr || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) die("cannot write the replies");
  }

  void number(int64_t number) {
    for (int i = 0; i < 8; ++i) std::fputc(static_cast<unsigned char>(number >> (8 * i)), file_);
  }
  void count(size_t count) { number(static_cast<int64_t>(count)); }

  void bytes(const void* data, size_t size) {
    count(size);
    if (size > 0) std::fwrite(data, 1, size, file_);
  }

  void flush() {
    if (std::fflush(file_) != 0 || std::ferror(file_) != 0) die("cannot write the replies");
  }

 private:
  std::FILE* file_;
};

// Memory that ends at an unmapped page, and has a canary and another such page before it.
struct Guarded {
  Guarded* previous;
  char* mapping;
  size_t mapped;
  char* data;
  size_t size;
};

// The storage of a tensor, and what is needed to send it back.
struct Stored {
  opc_type type;
  const Guarded* memory;
  opc_string original;
  int64_t offset;
  int64_t* shape;
};

struct Argument {
  size_t count;
  DLTensor* tensors;
  Stored* stored;
};

class Frame {
 public:
  explicit Frame(Reader& in) : in_(in), op_(library_.ops[in.count()]) {}
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  ~Frame() {
    for (const Guarded* memory = guarded_; memory != nullptr; memory = memory->previous) {
      munmap(memory->mapping, memory->mapped);
    }
    while (void* block = blocks_) {
      blocks_ = *static_cast<void**>(block);
      std::free(block);
    }
  }

  void serve(Writer& out) {
    auto* attributes = make<opc_value>(op_.attribute_count);
    for (size_t i = 0; i < op_.attribute_count; ++i) attributes[i] = readValue(op_.attributes[i].of);
    inputs_ = make<Argument>(op_.input_count);
    auto* inputs = make<opc_inputs>(op_.input_count);
    for (size_t i = 0; i < op_.input_count; ++i) {
      inputs_[i] = readArgument();
      inputs[i] = {inputs_[i].tensors, inputs_[i].count};
    }
    outputs_ = make<Argument>(op_.output_count);
    if (in_.number() != 0) {
      for (size_t i = 0; i < op_.output_count; ++i) outputs_[i] = readArgument();
    } else {
      blankOutputs(attributes, inputs);
    }
    auto* outputs = make<opc_outputs>(op_.output_count);
    for (size_t i = 0; i < op_.output_count; ++i) outputs[i] = {outputs_[i].tensors, outputs_[i].count};

    opc_context context = {};
    context.size = sizeof(context);
    context.user = this;
    context.allocate_output = allocateOutput;
    context.allocate_string = [](void* frame, size_t bytes) { return static_cast<Frame*>(frame)->make<char>(bytes); };
    opc_error error = {};
    reply(out, library_.run(&op_, &context, attributes, inputs, outputs, &error), error);
  }

 private:
  template <class T>
  T* make(size_t count) {
    constexpr size_t kLink = 16;
    void* block = count < (SIZE_MAX - kLink) / sizeof(T) ? std::calloc(1, kLink + count * sizeof(T)) : nullptr;
    if (block == nullptr) die("cannot allocate the arguments");
    *static_cast<void**>(block) = blocks_;
    blocks_ = block;
    return reinterpret_cast<T*>(static_cast<char*>(block) + kLink);
  }

  // Null if there is no memory.
  const Guarded* guard(size_t size) {
    const size_t usable = (size / page_ + 2) * page_;
    void* mapping = mmap(nullptr, usable + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    char* first = static_cast<char*>(mapping) + page_;
    if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) {
      munmap(mapping, usable + 2 * page_);
      return nullptr;
    }
    std::memset(first, kCanary, usable - size);
    auto* memory = make<Guarded>(1);
    *memory = {guarded_, static_cast<char*>(mapping), usable + 2 * page_, first + usable - size, size};
    return guarded_ = memory;
  }

  static void* allocateOutput(void* user, size_t output, size_t item, int32_t type, int32_t ndim, const int64_t* shape,
                              size_t bytes) {
    auto& frame = *static_cast<Frame*>(user);
    Stored& stored = frame.outputs_[output].stored[item];
    stored = {type, frame.guard(bytes), {}, 0, frame.make<int64_t>(static_cast<size_t>(ndim))};
    for (int32_t d = 0; d < ndim; ++d) stored.shape[d] = shape[d];
    return stored.memory != nullptr ? stored.memory->data : nullptr;
  }

  template <class T, class Read>
  T* readArray(size_t count, Read read) {
    T* items = make<T>(count);
    for (size_t i = 0; i < count; ++i) items[i] = read();
    return items;
  }

  int64_t* readNumbers(size_t count) {
    return readArray<int64_t>(count, [&] { return in_.number(); });
  }

  const void* readElements(opc_class of, size_t count) {
    switch (of) {
      case OPC_CLASS_BOOL:
        return readArray<bool>(count, [&] { return in_.number() != 0; });
      case OPC_CLASS_FLOAT:
      case OPC_CLASS_COMPLEX:
        return readArray<double>(of == OPC_CLASS_FLOAT ? count : 2 * count, [&] { return in_.real(); });
      case OPC_CLASS_STRING:
        return readArray<opc_string>(count, [&] { return in_.bytes(); });
      case OPC_CLASS_TYPE:
        return readArray<opc_type>(count, [&] { return static_cast<opc_type>(in_.number()); });
      case OPC_CLASS_SHAPE:
        return readArray<opc_shape>(count, [&] {
          const auto rank = static_cast<int32_t>(in_.number());
          return opc_shape{rank, readNumbers(rank > 0 ? static_cast<size_t>(rank) : 0)};
        });
      case OPC_CLASS_TENSOR:
        return readArray<opc_tensor_value>(count, [&] { return opc_tensor_value{nullptr, in_.bytes()}; });
      case OPC_CLASS_FUNC:
        return readArray<opc_func>(count, [&] { return opc_func{in_.bytes(), nullptr}; });
      default:
        return readNumbers(count);
    }
  }

  opc_value readValue(opc_class of) {
    const int64_t count = in_.number();
    if (count < 0) return {};
    return {readElements(of, static_cast<size_t>(count)), static_cast<size_t>(count), true};
  }

  bool holdsStrings(opc_type type) const { return library_.types[type].dtype.lanes == 2; }

  void readTensor(DLTensor& tensor, Stored& stored) {
    stored.type = static_cast<opc_type>(in_.number());
    const opc_type_info& info = library_.types[stored.type];
    const size_t rank = in_.count();
    stored.shape = readNumbers(rank);
    const size_t strideCount = in_.count();
    int64_t* strides = strideCount > 0 ? readNumbers(strideCount) : nullptr;
    stored.offset = in_.number();
    if (holdsStrings(stored.type)) {
      const size_t count = in_.count();
      stored.original = {static_cast<const char*>(readElements(OPC_CLASS_STRING, count)), count * info.bytes};
    } else {
      stored.original = in_.bytes();
    }
    stored.memory = guard(stored.original.size);
    if (stored.memory == nullptr) die("cannot allocate the arguments");
    std::memcpy(stored.memory->data, stored.original.data, stored.original.size);
    tensor = {stored.memory->data,
              {kDLCPU, 0},
              static_cast<int>(rank),
              info.dtype,
              stored.shape,
              strides,
              static_cast<uint64_t>(stored.offset) * info.bytes};
  }

  Argument blank(size_t count) { return {count, make<DLTensor>(count), make<Stored>(count)}; }

  Argument readArgument() {
    const Argument argument = blank(in_.count());
    for (size_t i = 0; i < argument.count; ++i) readTensor(argument.tensors[i], argument.stored[i]);
    return argument;
  }

  // Inference tells how long the lists are. If it fails, so will the call.
  void blankOutputs(const opc_value* attributes, const opc_inputs* inputs) {
    auto* infos = make<opc_tensor_infos>(op_.output_count);
    library_.infer(&op_, attributes, inputs, infos, nullptr);
    for (size_t i = 0; i < op_.output_count; ++i) {
      outputs_[i] = blank((op_.outputs[i].flags & OPC_ARGUMENT_LIST) != 0 ? infos[i].count : 1);
    }
  }

  bool strayed(const Argument& argument, bool written) const {
    for (size_t i = 0; i < argument.count; ++i) {
      const Stored& stored = argument.stored[i];
      if (stored.memory == nullptr) continue;
      for (const char* byte = stored.memory->mapping + page_; byte != stored.memory->data; ++byte) {
        if (*byte != static_cast<char>(kCanary)) return true;
      }
      if (!written && std::memcmp(stored.memory->data, stored.original.data, stored.original.size) != 0) return true;
    }
    return false;
  }

  bool isRef(size_t input) const { return (op_.inputs[input].flags & OPC_ARGUMENT_REF) != 0; }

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
    if (!holdsStrings(stored.type)) return out.bytes(stored.memory->data, stored.memory->size);
    const auto* strings = reinterpret_cast<const opc_string*>(stored.memory->data);
    const size_t count = stored.memory->size / sizeof(opc_string);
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

  void reply(Writer& out, opc_status status, const opc_error& error) const {
    const char* stray = strayWrite();
    out.number(status);
    out.bytes(error.message, std::strlen(error.message));
    out.bytes(stray, std::strlen(stray));
    for (size_t i = 0; i < op_.input_count; ++i)
      writeArgument(out, isRef(i) ? inputs_[i] : Argument{}, status == OPC_OK);
    for (size_t i = 0; i < op_.output_count; ++i) writeArgument(out, outputs_[i], status == OPC_OK);
    out.flush();
  }

  Reader& in_;
  const opc_library& library_ = *opc_runner_library();
  const opc_op& op_;
  const size_t page_ = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* blocks_ = nullptr;
  Guarded* guarded_ = nullptr;
  Argument* inputs_ = nullptr;
  Argument* outputs_ = nullptr;
};

}  // namespace

int main() {
  const rlimit noCore = {0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  Reader in;
  Writer out;
  const auto seconds = static_cast<unsigned>(in.number());
  for (size_t calls = in.count(); calls > 0; --calls) {
    alarm(seconds);
    Frame(in).serve(out);
  }
}
