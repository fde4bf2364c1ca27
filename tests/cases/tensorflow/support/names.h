// clang-format off
#ifndef NAMES_H
#define NAMES_H
#include "names.h"
#define QUOTE_(text) #text
#define QUOTE(text) QUOTE_(text)
#define OP_NAME(name) QUOTE(Acme>name)
namespace acme {
inline constexpr char kFloats[] = "T: {float, " "double}";
using Real = double;
}
#endif
