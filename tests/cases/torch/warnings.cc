using at::Tensor;
using Maybe = std::optional<Tensor>;

void writes(Tensor& out, const Tensor& a, Maybe b, Maybe c, Maybe d, Tensor e) {
  if (out.numel() > 0) a.add_(1);
  b->zero_();
  c.value().mul_(2);
  (*d).fill_(a.size(0) * e);
  out.copy_(e);
}

int64_t guarded(Maybe a, Maybe b, Tensor c, bool on) {
  if (a.has_value()) (*a).zero_();
  if (on && b) b->zero_();
  c.add_(on ? n * c : c);
}
static void later(Tensor& out, Tensor a);

void reads(Tensor& out, Tensor a, Tensor b, Tensor c, Tensor d, Tensor e, Maybe f) {
  a = a.clone();
  a.mul_(2);
  b.clone().add_(1);
  launch(c.mutable_data_ptr<float>(), state.c.add_(1));
  for (auto& d : copies) d.zero_();
  std::tie(e, a) = split(e);
  e.relu_();
  if (!f) f.emplace(a);
  f->add_(1);
}

TORCH_LIBRARY(acme, m) {
  m.def("writes(Tensor! out,"
        "       Tensor(v) a,"  // warning: undeclared-write "Tensor(v!) a"
        "       Tensor? b,"    // warning: undeclared-write "Tensor(b!)? b"
        "       Tensor? c,"    // warning: undeclared-write
        "       Tensor? d,"    // warning: undeclared-write
        "       Tensor e) -> ()", &writes);
  m.def("guarded(Tensor? a,"  // warning: undeclared-write
        "        Tensor? b,"  // warning: undeclared-write
        "        Tensor c, bool on) -> int", torch::dispatch(c10::kCPU, guarded));  // warning: undeclared-write
  m.def("later(Tensor(a!) out, Tensor a) -> ()", later);  // warning: undeclared-write "Tensor! a"
  m.def("reads(Tensor! out, Tensor a, Tensor b, Tensor c, Tensor d, Tensor e, Tensor? f) -> ()", &reads);
  m.def("bare(Tensor! x) -> ()", {at::Tag::pt2_compliant_tag});  // warning: kernel-missing
  m.def("tagged(Tensor! x) -> ()", kTags);  // warning: kernel-missing
  m.def("either(Tensor! x) -> ()", unknown);
  m.def("square(Tensor x) -> Tensor");  // warning: no-fake-kernel
  m.def("faked(Tensor x) -> Tensor");
  m.def("bytes(int rows) -> int");      // warning: unreachable-kernel
  m.def("elsewhere(Tensor x) -> Tensor");
  m.class_<State>("State").def("not a schema", &State::get);
}

TORCH_LIBRARY_FRAGMENT(acme, m) {
  m.set_python_module("acme.fakes");
  m.def("stubbed(Tensor x) -> Tensor").impl("stubbed", torch::kCUDA, f);
}

TORCH_LIBRARY_IMPL(acme, CPU, m) {
  m.impl("square", f);
  m.impl("square", g);  // warning: duplicate-kernel
  m.impl("sqare", f);   // warning: impl-without-def "`square`"
  m.impl("bytes", f);
  if (has_avx()) m.impl("faked", f);
  else { m.impl("faked", g); }
  m.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(acme, Meta, m) { m.impl("faked", f); }
TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) { m.impl("add.Tensor", f); }

DISPATCH_FROM_A_MISSING_HEADER(CUDA, "elsewhere", f);

static void later(Tensor& out, Tensor a) { a.zero_(); }
