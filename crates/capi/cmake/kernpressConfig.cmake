# find_package(kernpress) provides the target kernpress::loader, and this function:
#
#   kernpress_embed(<target> NAME <symbol> FILES <file or folder>...
#                   [INLINE_INCLUDES] [STRIP_COMMENTS] [INCLUDE_DIRECTORIES <folder>...] [BEST])
#
# It packs the files, embeds the archive in the target, and links the loader. The target can then
# include "<symbol>.h". The archive is rebuilt when a file or anything that it includes changes.
if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "kernpress needs CMake 3.21 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

get_filename_component(_kernpress_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
find_program(KERNPRESS_EXECUTABLE kernpress HINTS "${_kernpress_prefix}/bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
if(NOT TARGET kernpress::loader)
  add_library(kernpress::loader STATIC IMPORTED)
  set_target_properties(kernpress::loader PROPERTIES
    IMPORTED_LOCATION "${_kernpress_prefix}/lib/libkernpress.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_kernpress_prefix}/include")
endif()

function(kernpress_embed target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INLINE_INCLUDES;STRIP_COMMENTS;BEST" "NAME" "FILES;INCLUDE_DIRECTORIES")
  if(NOT arg_NAME OR NOT arg_FILES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: kernpress_embed(<target> NAME <symbol> FILES <path>... [options])")
  endif()
  set(flags)
  foreach(option INLINE_INCLUDES STRIP_COMMENTS BEST)
    if(arg_${option})
      string(TOLOWER "--${option}" flag)
      string(REPLACE "_" "-" flag "${flag}")
      list(APPEND flags "${flag}")
    endif()
  endforeach()
  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    list(APPEND flags -I "${folder}")
  endforeach()
  set(paths)
  foreach(path IN LISTS arg_FILES)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND paths "${path}")
  endforeach()

  # Source suits every compiler and target. A project with only C++ enabled compiles it as that.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/kernpress/${target}")
  set(stem "${folder}/${arg_NAME}")
  set(source "${stem}.cpp")
  if(CMAKE_C_COMPILER_LOADED)
    set(source "${stem}.c")
  endif()
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${stem}.kpa"
    COMMAND "${KERNPRESS_EXECUTABLE}" pack ${flags} --depfile "${stem}.d" -o "${stem}.kpa" ${paths}
    DEPENDS ${paths} "${KERNPRESS_EXECUTABLE}"
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  add_custom_command(
    OUTPUT "${source}" "${stem}.h"
    COMMAND "${KERNPRESS_EXECUTABLE}" embed "${stem}.kpa" --name "${arg_NAME}" -o "${source}"
    DEPENDS "${stem}.kpa"
    VERBATIM)
  target_sources(${target} PRIVATE "${source}" "${stem}.h")
  target_include_directories(${target} PRIVATE "${folder}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES kernpress::loader)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "STATIC_LIBRARY|OBJECT_LIBRARY")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:kernpress::loader>")
  endif()
endfunction()

cmake_policy(POP)
