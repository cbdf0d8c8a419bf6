package:
  name: sample
  version: "1.0"
source:
  path: libsample.so
build:
  script:
    - install -D libsample.so "$PREFIX/lib/libsample.so"
    - kernpress shrink --in-place "$PREFIX/lib/libsample.so" --rocm 6.2
