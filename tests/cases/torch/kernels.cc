namespace ts = torch::stable;
using at::Tensor;
using Sizes = at::IntArrayRef;
typedef std::optional<Tensor> Maybe;

namespace detail {
void scale(const float* x, int n);
void wrong(Tensor& x, int64_t n);
struct Scalar {};
}  // namespace detail

namespace acme {
EXPORTED std::tuple<Tensor, at::Tensor> both(const Tensor&, Sizes sizes = {1, 2}, const Maybe& bias = {});
[[nodiscard]] static inline auto count(c10::DispatchKeySet keys, torch::Tensor x) -> int64_t { return 1; }
void scale(Tensor& x, double by);
void own(Tensor& x, detail::Scalar unknown, c10::intrusive_ptr<State> state);
void overloaded(Tensor& x, int a);
void overloaded(Tensor& x, float a);
template <class T, int N> void generic(Tensor& x, T a);
void by_hand(const c10::OperatorHandle& op, torch::jit::Stack* stack);
void spread(COMMON_PARAMETERS);
void boxed(ts::Tensor x, int32_t n, std::optional<int64_t> hint);
void symbolic(Tensor& x, c10::SymInt a, int64_t b);
void plain(Tensor& x, int64_t a, long b);
void fully(Tensor& x, c10::SymInt a, c10::SymInt b);
void by_value(Tensor x, double by);  // error: signature-mismatch "Tensor& x"
struct Holder { static Tensor make(const Tensor& x); };

void narrow(Tensor& x,
            int a,                      // error: unsupported-kernel-type "int64_t a"
            std::optional<float> b,     // error: unsupported-kernel-type "optional<double> b"
            const char* c,              // error: unsupported-kernel-type "std::string_view c"
            std::vector<bool> d,        // error: unsupported-kernel-type "List<bool>"
            const c10::SymInt& e,       // error: unsupported-kernel-type "`SymInt e`"
            std::vector<Tensor>& f);    // error: unsupported-kernel-type "const vector<Tensor>& f"

TORCH_LIBRARY(acme, m) {
  m.def("both(Tensor x, SymInt[2] sizes, Tensor? bias) -> (Tensor, Tensor)", &both);
  m.def("count(Tensor x) -> int", count).def("inferred", &both).def("make(Tensor x) -> Tensor", &Holder::make);
  m.def("own(Tensor! x, int a, str b) -> ()", TORCH_FN(own));
  m.def("overloaded(Tensor! x) -> ()", overloaded);
  m.def("generic(Tensor! x) -> ()", &generic<int, 2>);
  m.def("by_hand(Tensor! x) -> ()", &by_hand);
  m.def("spread(Tensor! x, int a) -> ()", &spread);
  m.def("narrow(Tensor! x) -> ()", &narrow);
  m.def("boxed(Tensor! x, int n, float? hint) -> ()");      // error: signature-mismatch "int? hint"
  m.impl("boxed", TORCH_BOX(&boxed));
  m.def("scale(Tensor! x) -> ()", &scale);                   // error: signature-mismatch "scale(Tensor! x, float by) -> ()"
  m.def("one(Tensor x, int[] s, Tensor? b) -> Tensor", both);  // error: signature-mismatch "-> (Tensor, Tensor)"
  m.def("half(Tensor! x, SymInt a, SymInt b) -> ()", symbolic);  // error: signature-mismatch "each as a SymInt"
  m.def("lambda(Tensor x) -> Tensor", [](const Tensor& x) { x.size(0); });  // error: signature-mismatch "void"
  m.def("apart(Tensor! x, SymInt a, SymInt b) -> ()");
  m.impl("apart", c10::kCPU, plain).impl("apart", at::kMeta, fully);
  m.def("references(Tensor! x, float by) -> ()");
  m.impl("references", c10::kCPU, scale).impl("references", c10::kCUDA, by_value);
}
}  // namespace acme

void hidden(float* x);
std::vector<Tensor> relu(const std::vector<Tensor>& all);
void by_reference(Tensor& x, const std::optional<c10::SymInt>& k);
void longer(Tensor& out, Tensor in, Tensor bias, double eps, bool on);

namespace more {
const auto hidden = [](Tensor& x) {};

TORCH_LIBRARY(more, m) {
  using namespace detail;
  using acme::by_value;
  m.def("hidden(Tensor! x) -> ()", &hidden);
  m.def("relu(Tensor x) -> Tensor", [](const Tensor& x) { return relu(x); });
  m.def("a(Tensor! x, SymInt? k) -> ()", by_reference);  // error: signature-mismatch "by value"
  m.def("b(Tensor(a!)? x, float by) -> ()", by_value);   // error: signature-mismatch "b(Tensor(a!) x, float by)"
  m.def("c(Tensor! x) -> ()", wrong);                    // error: signature-mismatch "c(Tensor! x, int n)"
  m.def("d(Tensor! out, Tensor bias, float eps=1) -> ()", longer);  // error: signature-mismatch "out, Tensor in_, Tensor bias, float eps=1, *, bool on) -> ()"
}
}  // namespace more
