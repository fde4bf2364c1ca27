# What `./dev build` and `./dev test` need.
channels: [conda-forge]
dependencies:
  - binutils=2.46.1
  - gxx=14.4.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - antlr=4.13.2
  - libboost-devel=1.91.0
  - fmt=12.2.0
  - gtest=1.18.0
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - mpfr=4.2.2
  - dlpack=1.3
  - xxhash=0.8.3
  - utfcpp=4.09
  - python=3.12.15
  - numpy=2.5.4
  - ml_dtypes=0.5.4
  - mpmath=1.4.1
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - jsonschema=4.26.0
