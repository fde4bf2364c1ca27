// opc: -I support -D WITH_GPU -D LEVEL=3
// clang-format off
// Everything here is valid C++ that Boost.Wave alone would trip on. Déjà vu: ü, 中.
#pragma once
#pragma GCC diagnostic ignored "-Wunused"
#include <names.h>
#include "missing/header.h"
#include "tensorflow/core/framework/op.h"
#line 500 "elsewhere.cc"
#define REGISTER_OP(name) never expanded
#define LOG(format, ...) print(format, ##__VA_ARGS__)
#define NAMED(first, rest...) first rest
#define MAYBE(...) __VA_OPT__(.Attr(__VA_ARGS__))
#define SHAPELESS 1
#define SHAPELESS .SetShapeFn(shape_inference::UnknownShape)
#if !defined(SOME_PLATFORM)
#error don't build this here // error: error-directive "don't build"
#else
#error not reached
#endif
#if 0
Prose isn't C++: "unclosed, \q, @, `.
#endif
#if UNKNOWN_MACRO(1, 2) && 1 / 0
int unimportant;
#endif
_Pragma("once") constexpr long big = 1'000'000 + '"' + '\'' + u8'a'; int größe = a ? b ??c : d;
std::vector<::std::string> text{"\u0041 \\", R"x(REGISTER_OP("not this") )" )x"};
void f() { LOG("a"); LOG("b", 1, 2); }

#if LEVEL > 2 && defined(WITH_GPU) && __has_include(<names.h>) && !__has_include("missing.h")
REGISTER_OP(OP_NAME(One))
    /* .Input("x: nonsense") */
    .Attr(acme::kFloats)
    MAYBE() MAYBE("n: int >= 2 = 1")  // error: default-below-minimum "n"
    .Attr(NAMED("k: ", "int"))
    .Attr(GetPaddingAttrString())
#ifdef NOT_DEFINED
    .Input("x: nonsense")
#else
    .Inp\
ut("x: \
T")
#endif
    .SetShapeFn([](InferenceContext* c) { return c->Attr("z: nonsense", ')', "\");"); });
#else
REGISTER_OP("wrong branch");
#endif

#define DECLARE(name, spec) REGISTER_OP(#name).Input(spec) SHAPELESS
DECLARE(Two, "x: flaot");  // error: unknown-attribute
DECLARE(Two, "x: float");  // error: duplicate-op
REGISTER_OP("Acme>One") SHAPELESS;  // error: duplicate-op
