# Builds Ascend C kernels for the CPU, with a function aclrtlaunch_NAME and its header for each.
# SOC_VERSION names the chip. RUN_MODE changes nothing.
include_guard(GLOBAL)
get_filename_component(home "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
set_property(GLOBAL PROPERTY ACLNN_PY_HOME "${home}")

# ascendc_library(TARGET [STATIC|SHARED] SOURCE...)
function(ascendc_library target)
  cmake_parse_arguments(PARSE_ARGV 1 given "STATIC;SHARED" "" "")
  get_property(home GLOBAL PROPERTY ACLNN_PY_HOME)
  set(headers "${CMAKE_BINARY_DIR}/include/${target}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels")
  file(MAKE_DIRECTORY "${headers}" "${folder}")
  set(objects "")
  foreach(source IN LISTS given_UNPARSED_ARGUMENTS)
    get_filename_component(source "${source}" ABSOLUTE)
    get_filename_component(name "${source}" NAME)
    list(LENGTH objects index)
    set(object "${folder}/${index}_${name}.o")
    add_custom_command(
      OUTPUT "${object}"
      COMMAND "${home}/bin/bisheng" -O2 -g1 -fPIC "--npu-soc=${SOC_VERSION}"
              "--launch-headers=${headers}" "$<TARGET_PROPERTY:${target},ASCENDC_OPTIONS>"
              -MD -MF "${object}.d" -c "${source}" -o "${object}"
      DEPENDS "${source}"
      DEPFILE "${object}.d"
      COMMENT "Building Ascend C kernel ${name}"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  if(given_SHARED)
    add_library(${target} SHARED ${objects})
  else()
    add_library(${target} STATIC ${objects})
  endif()
  # What includes the headers must wait for them, and not only for the link.
  add_custom_target(${target}_headers DEPENDS ${objects})
  add_dependencies(${target} ${target}_headers)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${headers}>" "${home}/include")
  target_link_libraries(${target} PUBLIC "${home}/lib64/libascendc_runtime.so"
                                         "${home}/lib64/libascendcl.so")
endfunction()

function(_ascendc_add_options target prefix)
  list(REMOVE_ITEM ARGN PRIVATE PUBLIC INTERFACE)
  foreach(item IN LISTS ARGN)
    if(prefix STREQUAL "-I" AND NOT item MATCHES "^\\$<")
      get_filename_component(item "${item}" ABSOLUTE)
    elseif(prefix STREQUAL "-D")
      string(REGEX REPLACE "^-D" "" item "${item}")
    endif()
    set_property(TARGET ${target} APPEND PROPERTY ASCENDC_OPTIONS "${prefix}${item}")
  endforeach()
endfunction()

function(ascendc_compile_definitions target)
  _ascendc_add_options(${target} -D ${ARGN})
endfunction()

function(ascendc_include_directories target)
  _ascendc_add_options(${target} -I ${ARGN})
endfunction()

function(ascendc_compile_options target)
  _ascendc_add_options(${target} "" ${ARGN})
endfunction()
