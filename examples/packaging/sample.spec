Name: sample
Version: 1.0
Release: 1
Summary: A small HIP library
License: MIT OR Apache-2.0
Source0: libsample.so

%description
A small HIP library, for five AMD GPUs.

%install
install -D %{SOURCE0} %{buildroot}%{_libdir}/libsample.so
kernpress shrink --in-place %{buildroot} --rocm 6.2

%files
%{_libdir}/libsample.so
