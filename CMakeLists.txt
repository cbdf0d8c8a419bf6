# For projects that vendor kernpress through FetchContent or add_subdirectory. It provides what
# find_package(kernpress) does, and builds it with Cargo when a target needs it. See docs/archives.md.
cmake_minimum_required(VERSION 3.21)
project(kernpress LANGUAGES C)

include(crates/capi/cmake/kernpressRustTarget.cmake)
include(crates/capi/cmake/kernpressEmbed.cmake)

set(KERNPRESS_EXECUTABLE "" CACHE FILEPATH "A kernpress program for the build machine; if empty, one is built")
set(KERNPRESS_RUST_TARGET "" CACHE STRING "Rust's name for the target; if empty, it follows the toolchain")
set(KERNPRESS_CARGO_PROFILE release CACHE STRING "Cargo's profile for the program: release or dev")
set(KERNPRESS_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where Cargo builds")
find_program(KERNPRESS_CARGO cargo HINTS ENV CARGO_HOME "$ENV{HOME}/.cargo" "$ENV{USERPROFILE}/.cargo"
  PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH)
if(NOT KERNPRESS_CARGO)
  message(FATAL_ERROR "Building kernpress needs Rust, from https://rustup.rs. If it is installed, set KERNPRESS_CARGO")
endif()

execute_process(COMMAND "${KERNPRESS_CARGO}" -vV OUTPUT_VARIABLE about_cargo COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "host: ([^\r\n]+)" about_cargo "${about_cargo}")
set(host "${CMAKE_MATCH_1}")
set(rust_target "${KERNPRESS_RUST_TARGET}")
if(NOT rust_target)
  _kernpress_rust_target(rust_target "${host}")
endif()
message(STATUS "kernpress: the loader is for ${rust_target}")

# Both programs that Cargo builds run on this machine, and a cross build's environment is not meant for it.
set(environment --unset=MAKEFLAGS --unset=CARGO_BUILD_TARGET)
if(CMAKE_CROSSCOMPILING)
  list(APPEND environment --unset=CC --unset=CFLAGS --unset=AR --unset=RANLIB --unset=SDKROOT)
endif()
# Cargo and the loader's builder look for rustc on the PATH, which an IDE may not have passed on.
get_filename_component(cargo_folder "${KERNPRESS_CARGO}" DIRECTORY)
find_program(KERNPRESS_RUSTC rustc HINTS "${cargo_folder}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
if(NOT DEFINED ENV{RUSTC})
  list(APPEND environment "RUSTC=${KERNPRESS_RUSTC}")
endif()
set(cargo_flags --locked --target-dir "${KERNPRESS_CARGO_TARGET_DIR}")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS crates/*.rs crates/*.toml crates/*.c crates/*.h)
list(APPEND sources Cargo.toml Cargo.lock)

# The loader. This is what crates/capi/build-library runs, without its need for bash.
set(library "${PROJECT_BINARY_DIR}/lib/libkernpress.a")
if(rust_target MATCHES "-msvc$")
  set(library "${PROJECT_BINARY_DIR}/lib/kernpress.lib")
endif()
_kernpress_decoder_environment(compiler "${rust_target}")
add_custom_command(
  OUTPUT "${library}"
  BYPRODUCTS lib/NOTICES lib/LICENSE-zstd lib/BUILT-FOR
  COMMAND "${CMAKE_COMMAND}" -E env ${environment} ${compiler}
    "${KERNPRESS_CARGO}" run ${cargo_flags} --package kernpress-builder
    -- "${PROJECT_SOURCE_DIR}" "${KERNPRESS_CARGO_TARGET_DIR}/loader" "${PROJECT_BINARY_DIR}/lib" "${rust_target}"
  COMMAND "${CMAKE_COMMAND}" -E touch_nocreate "${library}"
  DEPENDS ${sources}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building the kernpress loader for ${rust_target}"
  USES_TERMINAL VERBATIM)
add_custom_target(kernpress_build_loader DEPENDS "${library}")
add_library(kernpress::loader STATIC IMPORTED GLOBAL)
add_dependencies(kernpress::loader kernpress_build_loader)
set_target_properties(kernpress::loader PROPERTIES
  IMPORTED_LOCATION "${library}"
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/crates/capi/include")

# The packer.
add_executable(kernpress::packer IMPORTED GLOBAL)
set(packer "${KERNPRESS_EXECUTABLE}")
if(NOT packer)
  set(program kernpress)
  if(CMAKE_HOST_WIN32)
    set(program kernpress.exe)
  endif()
  set(packer "${PROJECT_BINARY_DIR}/bin/${program}")
  string(REGEX REPLACE "^dev$" debug profile_folder "${KERNPRESS_CARGO_PROFILE}")
  add_custom_command(
    OUTPUT "${packer}"
    COMMAND "${CMAKE_COMMAND}" -E env ${environment}
      "${KERNPRESS_CARGO}" build ${cargo_flags} --package kernpress --bin kernpress --no-default-features
      --profile "${KERNPRESS_CARGO_PROFILE}" --target "${host}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${KERNPRESS_CARGO_TARGET_DIR}/${host}/${profile_folder}/${program}" "${packer}"
    DEPENDS ${sources}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building kernpress for ${host}"
    USES_TERMINAL VERBATIM)
  add_custom_target(kernpress_build_packer DEPENDS "${packer}")
  add_dependencies(kernpress::packer kernpress_build_packer)
endif()
set_target_properties(kernpress::packer PROPERTIES IMPORTED_LOCATION "${packer}")
