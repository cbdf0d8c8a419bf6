cmake_minimum_required(VERSION 3.21)
project(sample CXX)

# A real project enables CMake's language HIP. This one builds with clang alone, so that it needs no ROCm.
add_library(sample SHARED blur.hip power.hip)
set_source_files_properties(blur.hip power.hip PROPERTIES LANGUAGE CXX)
target_compile_options(sample PRIVATE -xhip -nogpulib -nogpuinc --offload-arch=gfx942,gfx1100)
install(TARGETS sample DESTINATION sample)

find_program(KERNPRESS kernpress REQUIRED)
add_custom_command(TARGET sample POST_BUILD COMMAND ${KERNPRESS} shrink --in-place $<TARGET_FILE:sample> --rocm 6.2)
