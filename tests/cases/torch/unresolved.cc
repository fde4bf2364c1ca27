// What cannot be followed gets one warning, and makes nothing else look missing.
TORCH_LIBRARY(computed, m) {
  m.def(schema_of("clear").c_str());  // warning: unresolved-registration
  m.def("{{ name }}(Tensor! x) -> ()");  // warning: unresolved-registration
  m.impl("clear", c10::kCPU, clear);
}

TORCH_LIBRARY(by_macro, m) {
  m.def("a(Tensor! x) -> ()", &a).def("b(Tensor x) -> Tensor").def("c(Tensor x) -> Tensor");
  DISPATCH_TO_CPU("b", b);  // warning: unresolved-registration "DISPATCH_TO_CPU"
  DISPATCH_TO_CPU("c", c);
}

TORCH_LIBRARY(by_helper, m) {
  define_all(m);  // warning: unresolved-registration "cannot be followed"
  m.def("a(Tensor! x) -> ()").impl("b", c10::kCPU, b);
}

TORCH_LIBRARY(by_condition, m) {
  m.def("a(Tensor! x) -> ()", &a).impl("b", c10::kCPU, b);
#if HAS(feature)  // warning: unresolved-registration
  m.def("b(Tensor! x) -> ()");
#endif
}

// The build names these namespaces.
TORCH_LIBRARY_EXPAND(TORCH_EXTENSION_NAME, ops) {
  ops.def("named::a(Tensor! x) -> ()").impl("a", c10::kCPU, a).def("b(Tensor! x) -> ()");
}
TORCH_LIBRARY_IMPL(named, CPU, m) { m.impl("b", b); }
TORCH_LIBRARY_EXPAND(CONCAT(TORCH_EXTENSION_NAME, _cache), ops) { ops.def("a(Tensor! x) -> ()"); }

// A plain TORCH_LIBRARY takes its namespace as it is written.
#define SPACE expanded
TORCH_LIBRARY(SPACE, m) { m.def("expanded::a() -> int"); }  // error: misplaced-registration "SPACE"
TORCH_LIBRARY_FRAGMENT(SPACE, m) { m.def("expanded::b() -> int"); }
TORCH_LIBRARY(MY_OPS, m) { LOG(INFO) << "loaded"; }
TORCH_LIBRARY(MY_OPS, m) {}  // error: duplicate-library
