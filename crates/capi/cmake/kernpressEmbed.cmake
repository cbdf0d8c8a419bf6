#   kernpress_embed(<target> NAME <name>
#                   [FILES <file or directory>...] [BASE_DIRECTORY <directory>] [ENTRIES <entry>=<path>...]
#                   [EXCLUDE <pattern>...] [DEPENDS <file or target>...] [LEVEL <1 to 22> | BEST]
#                   [INLINE_INCLUDES] [STRIP_COMMENTS] [INCLUDE_DIRECTORIES <directory>...]
#                   [EXTENSIONS <extension>[=<language>]...])
#
# Packs the files, embeds the archive in the target, and gives it the loader. The target can then
# include "<name>.h". The archive is rebuilt when a file or anything that it includes changes.
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

function(kernpress_embed target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INLINE_INCLUDES;STRIP_COMMENTS;BEST" "NAME;LEVEL;BASE_DIRECTORY"
    "FILES;ENTRIES;EXCLUDE;DEPENDS;INCLUDE_DIRECTORIES;EXTENSIONS")
  _kernpress_check_arguments()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/kernpress/${target}")
  file(MAKE_DIRECTORY "${folder}/${arg_NAME}.work")
  # The functions below read these, the target and the arguments.
  set(archive "${folder}/${arg_NAME}.kpa")
  set(work "${folder}/${arg_NAME}.work")
  _kernpress_add_archive()
  _kernpress_embed_archive()
  _kernpress_add_loader()
endfunction()

function(_kernpress_check_arguments)
  if(NOT TARGET "${target}")
    message(FATAL_ERROR "kernpress_embed: there is no target ${target}")
  endif()
  get_target_property(home ${target} BINARY_DIR)
  get_property(names TARGET ${target} PROPERTY KERNPRESS_NAMES)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    set(fault "unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT arg_NAME MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    set(fault "NAME must be a C identifier")
  elseif("${arg_FILES}${arg_ENTRIES}" STREQUAL "")
    set(fault "give FILES or ENTRIES")
  elseif(DEFINED arg_LEVEL AND (arg_BEST OR NOT arg_LEVEL MATCHES "^([1-9]|1[0-9]|2[0-2])$"))
    set(fault "give either BEST or a LEVEL from 1 to 22")
  elseif(arg_NAME IN_LIST names)
    set(fault "it already embeds ${arg_NAME}")
  elseif(NOT home STREQUAL CMAKE_CURRENT_BINARY_DIR)
    set(fault "call this in the directory that creates the target")
  else()
    set_property(TARGET ${target} APPEND PROPERTY KERNPRESS_NAMES "${arg_NAME}")
    return()
  endif()
  message(FATAL_ERROR "kernpress_embed(${target}): ${fault}")
endfunction()

# Sets `result` to the flags of `pack` that say how to name, choose, prepare and compress the inputs.
function(_kernpress_pack_flags result)
  set(flags "")
  foreach(option INLINE_INCLUDES STRIP_COMMENTS BEST)
    if(arg_${option})
      string(TOLOWER "--${option}" flag)
      string(REPLACE "_" "-" flag "${flag}")
      list(APPEND flags "${flag}")
    endif()
  endforeach()
  set(options LEVEL BASE_DIRECTORY EXCLUDE EXTENSIONS INCLUDE_DIRECTORIES)
  set(spellings --level --base --exclude --extension -I)
  foreach(option flag IN ZIP_LISTS options spellings)
    foreach(value IN LISTS arg_${option})
      list(APPEND flags "${flag}=${value}")
    endforeach()
  endforeach()
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

# Adds the rule that packs the archive.
function(_kernpress_add_archive)
  _kernpress_pack_flags(flags)

  # The inputs go through lists, as a command line holds only a few hundred paths on Windows.
  set(paths "")
  set(files "")
  set(entries "")
  foreach(path IN LISTS arg_FILES)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND paths "${path}")
    string(APPEND files "\"${path}\"\n")
  endforeach()
  foreach(entry IN LISTS arg_ENTRIES)
    if(NOT entry MATCHES "^([^=]+)=(.+)$")
      message(FATAL_ERROR "kernpress_embed(${target}): ENTRIES takes <entry>=<path>, not ${entry}")
    endif()
    get_filename_component(path "${CMAKE_MATCH_2}" ABSOLUTE)
    list(APPEND paths "${path}")
    string(APPEND entries "\"${CMAKE_MATCH_1}=${path}\"\n")
  endforeach()
  set(depends kernpress::packer ${arg_DEPENDS})
  if(NOT files STREQUAL "")
    file(GENERATE OUTPUT "${work}/files.txt" CONTENT "${files}")
    list(APPEND flags "@${work}/files.txt")
    list(APPEND depends "${work}/files.txt")
  endif()
  if(NOT entries STREQUAL "")
    file(GENERATE OUTPUT "${work}/entries.txt" CONTENT "${entries}")
    list(APPEND flags "--entry=@${work}/entries.txt")
    list(APPEND depends "${work}/entries.txt")
  endif()

  # What DEPENDS makes on the side has no rule of its own. The depfile follows it once it exists.
  foreach(path IN LISTS paths)
    set(has_rule TRUE)
    # CMake does not escape these for Make, nor a bar for Ninja. The depfile follows such a file too.
    if(DEFINED arg_DEPENDS OR path MATCHES "[|]" OR (CMAKE_GENERATOR MATCHES "Make" AND path MATCHES "..[:*?]|[)]$"))
      get_source_file_property(has_rule "${path}" GENERATED)
    endif()
    if(has_rule)
      list(APPEND depends "${path}")
    endif()
  endforeach()

  # For Make, CMake adds each depfile to what it has gathered before. A deleted file would stay there,
  # and repack in every build. Without that record, CMake reads the depfiles afresh.
  set(forget "")
  if(CMAKE_GENERATOR MATCHES "Make")
    set(forget COMMAND "${CMAKE_COMMAND}" -E rm -f
      "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/compiler_depend.internal")
  endif()

  add_custom_command(
    OUTPUT "${archive}"
    COMMAND kernpress::packer pack ${flags} --depfile "${work}/archive.d" -o "${archive}"
    ${forget}
    DEPENDS ${depends}
    DEPFILE "${work}/archive.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
endfunction()

# Sets `result` to whether the compiler for `language` takes what `embed --format incbin` writes.
function(_kernpress_check_incbin result language extension)
  if(NOT DEFINED KERNPRESS_${language}_HAS_INCBIN)
    set(probe "${CMAKE_BINARY_DIR}/CMakeFiles/kernpress-incbin")
    file(WRITE "${probe}.${extension}" [[
#if !(defined(__GNUC__) || defined(__clang__)) || !(defined(__ELF__) || defined(__APPLE__) || defined(_WIN32))
#error
#endif
__asm__(".data\n.incbin \"" __FILE__ "\"\n.text\n");
extern int not_empty;
]])
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    try_compile(KERNPRESS_${language}_HAS_INCBIN "${probe}" "${probe}.${extension}" COMPILE_DEFINITIONS -fno-lto)
  endif()
  set(${result} "${KERNPRESS_${language}_HAS_INCBIN}" PARENT_SCOPE)
endfunction()

# Sets `result` to the triple for `embed --format object`, or to nothing if that does not suit the target.
function(_kernpress_object_host result language)
  set(${result} "" PARENT_SCOPE)
  get_target_property(type ${target} TYPE)
  set(processor "${CMAKE_SYSTEM_PROCESSOR}")
  if(MSVC)
    set(processor "${CMAKE_${language}_COMPILER_ARCHITECTURE_ID}")
  endif()
  string(TOLOWER "${processor}" processor)
  string(REGEX REPLACE "^x64$" "x86_64" processor "${processor}")
  # An object library passes on only what it has compiled itself.
  if(type STREQUAL "OBJECT_LIBRARY" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
     OR NOT processor MATCHES "^(x86_64|amd64|aarch64|arm64)$")
    return()
  elseif(WIN32)
    set(${result} "${processor}-windows" PARENT_SCOPE)
  elseif(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    set(${result} "${processor}-elf" PARENT_SCOPE)
  endif()
endfunction()

# Adds the archive and its header to the target.
function(_kernpress_embed_archive)
  set(language CXX)
  set(extension cpp)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
    set(extension c)
  endif()

  # With .incbin the compiler writes the object, which then suits any processor and any flags.
  _kernpress_check_incbin(has_incbin ${language} ${extension})
  _kernpress_object_host(host ${language})
  set(formats c)
  if(host)
    list(PREPEND formats object)
  endif()
  if(has_incbin)
    list(PREPEND formats incbin)
  endif()
  list(GET formats 0 format)
  if(KERNPRESS_EMBED_FORMAT)
    if(NOT KERNPRESS_EMBED_FORMAT IN_LIST formats)
      message(FATAL_ERROR "kernpress_embed(${target}): KERNPRESS_EMBED_FORMAT must be one of: ${formats}")
    endif()
    set(format "${KERNPRESS_EMBED_FORMAT}")
  endif()

  # Hiding a symbol does not keep two static libraries apart. A name of its own does.
  string(SHA256 owner "${PROJECT_NAME}/${target}")
  string(SUBSTRING "${owner}" 0 12 owner)
  set(flags --format ${format} --name "${arg_NAME}" --symbol "${arg_NAME}_${owner}" --hidden)
  set(output "${work}/${arg_NAME}.${extension}")
  if(format STREQUAL "object")
    set(output "${work}/${arg_NAME}${CMAKE_${language}_OUTPUT_EXTENSION}")
    list(APPEND flags --host "${host}")
  endif()

  # `pack` has just read every entry back. The header keeps its date, so that its users are not compiled again.
  add_custom_command(
    OUTPUT "${output}"
    BYPRODUCTS "${work}/${arg_NAME}.h" "${folder}/${arg_NAME}.h"
    COMMAND kernpress::packer embed "${archive}" ${flags} --no-verify -o "${output}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${work}/${arg_NAME}.h" "${folder}/${arg_NAME}.h"
    DEPENDS "${archive}"
    VERBATIM)
  set_source_files_properties("${output}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
  if(format STREQUAL "incbin")
    # Link-time optimisation does not see what assembly defines.
    set_source_files_properties("${output}" PROPERTIES COMPILE_OPTIONS -fno-lto)
  endif()
  target_sources(${target} PRIVATE "${output}" "${folder}/${arg_NAME}.h")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()

# Gives the target the loader, once.
function(_kernpress_add_loader)
  get_target_property(names ${target} KERNPRESS_NAMES)
  if(NOT names STREQUAL arg_NAME)
    return()
  endif()
  # Properties go with either signature of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES kernpress::loader)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "STATIC_LIBRARY")
    _kernpress_copy_loader()
  elseif(type STREQUAL "OBJECT_LIBRARY")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:kernpress::loader>")
  elseif(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    # If it were exported, an older loader in one library could be handed another's archive.
    target_link_options(${target} PRIVATE "LINKER:--exclude-libs=libkernpress.a")
  endif()
endfunction()

# Makes the loader a member of a static library, whose users then need nothing of kernpress.
function(_kernpress_copy_loader)
  get_target_property(library kernpress::loader IMPORTED_LOCATION)
  set(members kernpress.o)
  if(NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    list(APPEND members kp_zstd.o)
  endif()
  list(TRANSFORM members PREPEND "${folder}/" OUTPUT_VARIABLE objects)
  set(weaken "")
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND CMAKE_OBJCOPY)
    # Two such libraries can then be linked whole.
    set(weaken COMMAND "${CMAKE_OBJCOPY}" --wildcard "--weaken-symbol=kernpress_*" ${objects})
  endif()
  add_custom_command(
    OUTPUT ${objects}
    COMMAND "${CMAKE_COMMAND}" -E tar xf "${library}" ${members}
    COMMAND "${CMAKE_COMMAND}" -E touch ${objects}
    ${weaken}
    DEPENDS kernpress::loader "${library}"
    WORKING_DIRECTORY "${folder}"
    VERBATIM)
  target_sources(${target} PRIVATE ${objects})
endfunction()

cmake_policy(POP)
