// opc: --allow no-shape-function
// clang-format off
const char* const kSpec = "a: int = x";  // error: invalid-default
namespace outer {
constexpr absl::string_view kSpec{"b: int = y"};  // error: invalid-default
struct Holder : Base<int, int> {
  static constexpr char kName[] = "lower";  // error: invalid-op-name
  static const char* const kLater;
};
const char* const Holder::kLater = "c: int = z";  // error: invalid-default
constexpr int kVersion = 7;
REGISTER_OP(Holder::kName).Attr(kSpec).Attr(Holder::kLater).Deprecated(kVersion, "Gone");
}  // namespace outer
void f() { const char* kSpec = "local"; }
static const std::string kPrefix("d: ");
REGISTER_OP("Global")
    .Attr(kSpec)
    .Attr(std::string(kPrefix) + "int32")                      // error: invalid-spec "int32"
    .Attr(absl::StrCat("e: int >= ", outer::kVersion, " = 6"))  // error: default-below-minimum "7"
    .Attr(other::kSpec);                                       // warning: unresolved-registration
