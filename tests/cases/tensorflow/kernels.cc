// opc: --allow no-shape-function
// clang-format off
#define KERNEL(op, type) REGISTER_KERNEL_BUILDER(Name(op).Device(DEVICE_CPU).TypeConstraint<type>("T"), Op<type, 1>);

REGISTER_OP("Numbers").Attr("T: numbertype");  // warning: kernel-missing "no kernel for T = qint16 | quint16"
#define NUMBERS(type) KERNEL("Numbers", type)
TF_CALL_NUMBER_TYPES(NUMBERS);
TF_CALL_QUANTIZED_TYPES(NUMBERS);
TF_CALL_tstring(NUMBERS);  // warning: kernel-mismatch "T = string"

REGISTER_OP("Spellings").Attr("T: {half, int64, int32, complex64, uint8, double, resource}");
using Real = double;
typedef unsigned char Byte;
KERNEL("Spellings", Eigen::half)
KERNEL("Spellings", std::int64_t)
KERNEL("Spellings", int)
KERNEL("Spellings", std::complex<float>)
KERNEL("Spellings", Byte)
KERNEL("Spellings", Real)
KERNEL("Spellings", ::tensorflow::ResourceHandle)

REGISTER_OP("Pairs")  // warning: kernel-missing "for T = float, I = int64; T = half | double"
    .Attr("T: {float, half, double, bool}")
    .Attr("I: {int32, int64}")
    .Attr("Free: {int8, int16}")
    .Attr("n: int");
REGISTER_KERNEL_BUILDER(Name("Pairs").Device(DEVICE_GPU).TypeConstraint<float>("T").TypeConstraint("I", DT_INT32), Op);
REGISTER_KERNEL_BUILDER(Name("Pairs").HostMemory("x").TypeConstraint("T", {DT_BOOL, DT_INT8}),  // warning: kernel-mismatch "int8"
                        Op);
REGISTER_KERNEL_BUILDER(Name("Pairs").TypeConstraint<bool>("T").TypeConstraint<int32>("n"), Op);  // warning: kernel-mismatch "not a type"
REGISTER_KERNEL_BUILDER(Name("Pairs").TypeConstraint<bool>("T").AttrConstraint("m", 1), Op);  // warning: kernel-mismatch "no attribute m"

REGISTER_OP("AnyType").Attr("T: type");
KERNEL("AnyType", float)
REGISTER_OP("Unconstrained").Attr("T: {float, double}");
REGISTER_KERNEL_BUILDER(Name("Unconstrained").Device(DEVICE_CPU), Op);
REGISTER_OP("Forgotten");  // warning: kernel-missing "has no kernel"
KERNEL("DeclaredElsewhere", float)

namespace tf = ::tensorflow;
constexpr std::array<tf::DataType, 2> kTypes = {{tf::DT_FLOAT, tf::DT_DOUBLE}};
const tf::DataType kType = tf::DT_BOOL;
REGISTER_OP("Named").Attr("T: {float, double, bool, int32, half}");  // warning: kernel-missing "for T = half"
KERNEL("Named", tf::int32)
REGISTER_KERNEL_BUILDER(Name("Named").TypeConstraint("T", kTypes), Op);
REGISTER_KERNEL_BUILDER(Name("Named").TypeConstraint("T", kType), Op);

REGISTER_RESOURCE_HANDLE_OP(Tree);
REGISTER_RESOURCE_HANDLE_KERNEL(Tree);
REGISTER_RESOURCE_HANDLE_OP(Bush);  // warning: kernel-missing "BushHandleOp has no kernel"

// These register no kernel.
REGISTER_OP_NO_GRADIENT("Forgotten");
REGISTER_XLA_OP(Name("Forgotten").TypeConstraint("T", kTypes), Op);
void loop() { CUDA_1D_KERNEL_LOOP(i, n) {} }
