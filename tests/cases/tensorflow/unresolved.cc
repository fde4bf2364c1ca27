// clang-format off
// What cannot be worked out gets a warning, and causes no error.
REGISTER_OP(NAME_FROM_A_MISSING_HEADER(Foo))  // warning: unresolved-registration "name"
    .Input("x: flaot")                        // error: unknown-attribute
    .SetShapeFn(F);
REGISTER_OP("Spec")
    .Attr(TypeSpec())  // warning: unresolved-registration "attribute's spec"
    .Input("x: N * T")
    .Doc("Summary.\nT: The type.")
    .SetShapeFn(F);
REGISTER_OP("Rest").Input("x: T") COMMON_PARTS;          // warning: unresolved-registration "the rest"
REGISTER_OP("Call").Input("x: T").AddEverything();       // warning: unresolved-registration "AddEverything"
REGISTER_OP("Doc").Doc(kUnknownDoc).SetShapeFn(F);       // warning: unresolved-registration "documentation"
REGISTER_OP("Old").Deprecated(kWhen, "").SetShapeFn(F);  // warning: unresolved-registration "deprecation"

#if VERSION_AT_LEAST(2, 5)  // warning: unresolved-registration "condition"
REGISTER_OP("Either").SetShapeFn(F);
#else
REGISTER_OP("Either").SetShapeFn(F);
#endif

REGISTER_OP("Typed").Input("x: T").Attr("T: {float, double}").SetShapeFn(F);
#define KERNEL(type) REGISTER_KERNEL_BUILDER(Name("Typed").Device(DEVICE_CPU).TypeConstraint<type>("T"), Op<type>)
KERNEL(MyFloat);            // warning: unresolved-registration "type"
TF_CALL_MY_TYPES(KERNEL);   // warning: unresolved-registration "KERNEL"
KERNEL(float, double);      // warning: unresolved-registration "too many"
REGISTER_KERNEL_BUILDER(Name(kUnknown).Device(DEVICE_CPU), Op);  // warning: unresolved-registration "name"

REGISTER_MY_OP("Mine").Input("x: T");                  // warning: unresolved-registration "REGISTER_MY_OP"
REGISTER_MY_KERNELS(Typed);                            // warning: unresolved-registration "REGISTER_MY_KERNELS"
REGISTER2(UnaryOp, CPU, "Typed", abs, float, double);  // warning: unresolved-registration "REGISTER2"
TF_CALL_double(REGISTER_CPU);                          // warning: unresolved-registration "REGISTER_CPU"

const char* kName = "hidden";
using T = int32;
template <typename T>
void registerLate() {
  const char* kName = "Late";
  REGISTER_OP(kName).SetShapeFn(F);                                  // warning: unresolved-registration "name"
  REGISTER_KERNEL_BUILDER(Name("Typed").TypeConstraint<T>("T"), Op);  // warning: unresolved-registration "type"
}
