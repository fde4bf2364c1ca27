# What `./dev fuzz` needs besides the build environment, whose C++ library it shares.
channels: [conda-forge]
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
  - llvm-tools=22.1.0
  - libstdcxx-devel_linux-64=14.4.0
  - libgcc-devel_linux-64=14.4.0
