// opc: --allow no-shape-function
// clang-format off
REGISTER_OP("Fine")
    .Attr("T :\t{ numerictype , bool , } = DT_HALF")
    .Attr("U: anyquantizedtype")
    .Attr("V: {realnumerictype, float16x}")  // error: invalid-spec "float16x is not a data type"
    .Attr("names: list({'a', \"b\\u00e9\",}) >= 0 = ['b\\303\\251']")
    .Input("x: Ref ( N * T ) ")
    .Input("y: float8_e5m2")
    .Attr("N: int");

REGISTER_OP("Attributes")
    .Attr(" a: int")                  // error: invalid-spec "blank"
    .Attr("b int")                    // error: invalid-spec "`:`"
    .Attr("2c: int")                  // error: invalid-member-name
    .Attr("float32: int")             // error: invalid-member-name "data type"
    .Attr("int: int")
    .Attr("d: int32")                 // error: invalid-spec "`int`"
    .Attr("e: strng")                 // error: invalid-spec "did you mean `string`"
    .Attr("f: realnumerictype")       // error: invalid-spec
    .Attr("g: list(int")              // error: invalid-spec "`)`"
    .Attr("h: list(list(int))")       // error: invalid-spec
    .Attr("i: {}")                    // error: invalid-spec "empty"
    .Attr("j: {flaot, dubble}")       // error: invalid-spec "`float`", invalid-spec "dubble"
    .Attr("k: {float8_e5m2}")         // error: invalid-spec "`_`"
    .Attr("l: {'a', float}")          // error: invalid-spec "in quotes"
    .Attr("m: {'\\400'}")             // error: invalid-spec "escape"
    .Attr("n: {float double}")        // error: invalid-spec "`,` or `}`"
    .Attr("o: float >= 0")            // error: invalid-minimum
    .Attr("p: int >= +1")             // error: invalid-spec "minimum"
    .Attr("q: list(int) >= -1")       // error: invalid-minimum
    .Attr("r: int > 0")               // error: invalid-spec
    .Attr("s: {numbertype, float}")   // warning: repeated-set-member "float"
    .Attr("t: {'A', '\\101'}")        // warning: repeated-set-member
    .Input("silent: d")
    .Input("quiet: b * float");

REGISTER_OP("Arguments")
    .Attr("T: type")
    .Attr("Ts: list(type) = []")  // error: default-below-minimum
    .Attr("N: int = 0")           // error: default-below-minimum
    .Attr("mode: string")
    .Input("X: T")           // error: invalid-member-name
    .Input("a: flaot")       // error: unknown-attribute "did you mean `float`"
    .Input("b: Other")       // error: unknown-attribute
    .Input("c: mode")        // error: not-a-type-attribute
    .Input("d: mode * T")    // error: invalid-length
    .Input("e: N * Ts")      // error: invalid-length
    .Input("f: Ref(T")       // error: invalid-spec "`Ref(`"
    .Input("g: float_ref")   // error: invalid-element-type "Ref(float)"
    .Input("h: 2 * T")       // error: invalid-spec
    .Input("i: T T")         // error: invalid-spec
    .Output("mode: T");      // error: duplicate-name

REGISTER_OP("Defaults")
    .Attr("a: int = 007")                          // error: invalid-default "two zeros"
    .Attr("b: int = 0x10")                         // error: invalid-default "decimal"
    .Attr("c: int = 9223372036854775808")          // error: invalid-default
    .Attr("d: float = 1.5f")                       // error: invalid-default "suffix"
    .Attr("e: bool = TRUE")                        // error: invalid-default
    .Attr("f: string = 'a' 'b'")                   // error: invalid-default "one string"
    .Attr("g: string = '\\d'")                     // error: invalid-default "escape"
    .Attr("H: type = float32")                     // error: invalid-default "write DT_FLOAT"
    .Attr("I: type = DT_INVALID")                  // error: invalid-element-type
    .Attr("j: list(int) = 1")                      // error: invalid-default "`[`"
    .Attr("k: list(int) = [1,]")                   // error: invalid-default "comma"
    .Attr("L: list(type) = [DT_FLOAT ]")           // error: invalid-default "blank"
    .Attr("m: shape = [2, 3]")                     // error: invalid-default "dim { size: 2 }"
    .Attr("n: shape = { dim {}, dim {} }")         // error: invalid-default "comma"
    .Attr("o: {'a', 'b'} = 'c'")                   // error: default-not-allowed
    .Attr("p: int = 010")                          // warning: default-misread "it is 10"
    .Attr("q: float = 1e39")                       // warning: default-misread "inf"
    .Attr("r: list(float) = [1e-40, 1e-50]")       // warning: default-misread "1e-50"
    .Attr("s: float = 16777217")                   // warning: default-misread "16777216"
    .Attr("t: int = 1_000")                        // warning: default-text-ignored "_000"
    .Attr("u: shape = { size: 3 }")                // warning: default-text-ignored "size"
    .Attr("v: shape = < unknown_rank: 1 dim {} >") // warning: default-unusable
    .Attr("w: tensor = {}")                        // warning: default-unusable "dtype"
    .Attr("x: tensor = { dtype: DT_INT32 float_val: 1 }")  // warning: default-unusable "int_val"
    .Attr("y: list(float) = [inf, -Infinity, nan, .5, 1., 0x1p3, 16777216]")
    .Attr("z: func = { name: 'f' attr { key: 'U' key: 'T' value { type: 1 } } }");

REGISTER_OP("Calls")
    .Input("x: float")
    .Doc(R"doc(
Summary: may look like a name.

x: The input.
Note: this reads as one.  // error: unknown-doc-name
)doc")
    .Doc("again")  // error: repeated-call
    .SetShapeFn(A)
    .SetShapeFn(B);  // error: repeated-call
