// Each help has the corrected text.
TORCH_LIBRARY(acme, m) {
  m.def("a(Tensor! x, double by, int64_t n) -> ()");  // error: invalid-schema "float by", invalid-schema "int n"
  m.def("b(Tensor?(a!) x) -> ()");                    // error: invalid-schema "b(Tensor(a!)? x) -> ()"
  m.def("c(Optional[Tensor] x) -> int");              // error: invalid-schema "c(Tensor? x) -> int"
  m.def("d(List[int] x) -> int");                     // error: invalid-schema "d(int[] x) -> int"
  m.def("e(Tensor in) -> Tensor");                    // error: invalid-schema "keyword" "e(Tensor in_) -> Tensor"
  m.def("f(Tensor! x)");                              // error: invalid-schema "f(Tensor! x) -> ()"
  m.def("g(Tensor x) -> Tensor, Tensor");             // error: invalid-schema "-> (Tensor, Tensor)"
  m.def("h(Tensor! x) -> void");                      // error: invalid-schema "h(Tensor! x) -> ()"
  m.def("i(int a int b) -> int");                     // error: invalid-schema "i(int a, int b)"
  m.def("j(int a,) -> int");                          // error: invalid-schema "j(int a) -> int"
  m.def("k(const Tensor x) -> int");                  // error: invalid-schema "k( Tensor x) -> int"
  m.def("l(at::Tensor x) -> int");                    // error: invalid-schema "l(Tensor x) -> int"
  m.def("m(bool on=true) -> int");                    // error: invalid-schema "on=True"
  m.def("n(int[] dims=None) -> int");                 // error: invalid-schema "int[]? dims=None"
  m.def("o(int[] dims={1, 2}) -> int");               // error: invalid-schema "dims=[1, 2]"
  m.def("p(int a=1, int b) -> int");                  // error: invalid-schema "p(int a=1, *, int b)"
  m.def("q.default(int a) -> int");                   // error: invalid-schema "q(int a) -> int"
  m.def("r(int a)\n -> int");                         // error: invalid-schema "only inside brackets" "r(int a) -> int"
  m.def("s(str mode=mean) -> int");                   // error: invalid-schema "mode='mean'"
  m.def("t(t x) -> t");                               // error: invalid-schema, invalid-schema
  m.def("u");                                         // error: invalid-schema "only a name"
  m.def("v(Device d='gpu') -> int");                  // error: invalid-schema "cuda:0"
  m.def("w(Dict(Scalar, int) d) -> int");             // error: invalid-schema "key"
  m.def("x(int a=9223372036854775808) -> int");       // error: invalid-schema "out of range"
  m.def("y(int a=1, ...) -> int");                    // error: invalid-schema "no defaults"
  m.def("aa(const Tensor& x) -> int");                // error: invalid-schema "aa(Tensor x) -> int"
  m.def("ab(x: Tensor) -> int");                      // error: invalid-schema "ab(Tensor x) -> int"
  m.def("ac(ScalarType t=torch.half) -> int");        // error: invalid-schema "t=half"
  m.def("other::z(int a) -> int");                    // error: misplaced-registration "z(int a) -> int"

  m.def("fine.a(Tensor(a! -> a|b)[] x, int[2] k=1, int[] rest, *, ScalarType? t=bfloat16, int n) -> (Tensor a, (int, str)[])");
  m.def("fine.b(\n  Tensor lambda,  # a comment\n  __torch__.torch.classes.acme.State state, ...) -> ...");
  m.def("twice(Tensor! x) -> ()");
  m.def("acme::twice(Tensor! x, int n) -> ()");  // error: duplicate-op
  m.def("same(int a, int a) -> int");            // warning: duplicate-argument
  m.def("idle(Tensor x, Tensor out) -> ()");     // warning: no-effect "Tensor(out!) out"
  m.def("quiet(Tensor x) -> ()");                // opc: allow no-effect
}

TORCH_LIBRARY(acme, m) {}  // error: duplicate-library

TORCH_LIBRARY_IMPL(other, CPU, m) {
  m.def("late(int a) -> int");                                   // error: misplaced-registration "FRAGMENT"
  m.impl("whole(int a) -> int", f);                              // error: invalid-schema "`whole`"
  m.impl("keyed", torch::dispatch(c10::DispatchKey::CUDA, f));   // error: misplaced-registration "CUDA"
  m.impl("late", f);
}
