# find_package(kernpress) provides the library kernpress::loader, the program kernpress::packer, and
# the function kernpress_embed.
if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "kernpress needs CMake 3.21 or later")
endif()

get_filename_component(_kernpress_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
find_program(KERNPRESS_EXECUTABLE kernpress HINTS "${_kernpress_prefix}/bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
if(NOT TARGET kernpress::loader)
  set(_kernpress_library "${_kernpress_prefix}/lib/libkernpress.a")
  if(MSVC)
    set(_kernpress_library "${_kernpress_prefix}/lib/kernpress.lib")
  endif()
  add_library(kernpress::loader STATIC IMPORTED)
  set_target_properties(kernpress::loader PROPERTIES
    IMPORTED_LOCATION "${_kernpress_library}"
    INTERFACE_INCLUDE_DIRECTORIES "${_kernpress_prefix}/include")
  add_executable(kernpress::packer IMPORTED)
  set_target_properties(kernpress::packer PROPERTIES IMPORTED_LOCATION "${KERNPRESS_EXECUTABLE}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/kernpressEmbed.cmake")
