cmake_minimum_required(VERSION 3.21)
project(saxpy C)

find_package(OpenCL REQUIRED)
add_executable(saxpy main.c)
target_link_libraries(saxpy PRIVATE OpenCL::OpenCL)

find_package(kernpress REQUIRED)
kernpress_embed(saxpy NAME kernels FILES kernels/saxpy.cl INLINE_INCLUDES STRIP_COMMENTS)
