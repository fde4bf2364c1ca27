// A function without parameters that only returns a string is a constant.
namespace text {
template <Runtime Rt>
class SplitOp : public OpKernelShim<SplitOp, Rt> {
 public:
  static const char* OpName() { return kOpName; }
  static constexpr char kOpName[] = "Split";
};

template <typename T>
class SplitKernel : public tflite::shim::TfOpKernel<SplitOp, T> {};
using Instance = SplitKernel<float>;

struct Base { static std::string Types(void); };
std::string Base::Types(void) { return std::string("T: ") + "{float, double}"; }
struct Derived final : Base {};

template <class T> struct Traits { static const char* Name() { return "Split"; } };
template <> struct Traits<int> { static const char* Name() { return "Other"; } };
const char* Endless() { return Endless(); }
const char* Chosen() { if (flag) return "Split"; return "Other"; }
}  // namespace text

REGISTER_OP(text::SplitOp<kTf>::OpName()).Attr(text::Derived::Types()).SetShapeFn(F);
REGISTER_KERNEL_BUILDER(Name(text::Instance::OpName()).TypeConstraint<int32>("T"), K);  // warning: kernel-mismatch "Split"
REGISTER_KERNEL_BUILDER(Name(text::Traits<int>::Name()), K);  // warning: unresolved-registration
REGISTER_KERNEL_BUILDER(Name(text::Endless()), K);            // warning: unresolved-registration
REGISTER_KERNEL_BUILDER(Name(text::Chosen()), K);             // warning: unresolved-registration
