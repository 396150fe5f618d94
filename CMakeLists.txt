cmake_minimum_required(VERSION 3.20)
project(aclnn_py LANGUAGES C)

option(ACLNN_WERROR "Make warnings errors" OFF)
option(ACLNN_C_TESTS "Build the C tests" OFF)
set(ACLNN_SANITIZE "" CACHE STRING "A value for -fsanitize")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")

# Views of different dtypes share bytes, so no strict aliasing. The math flags let loops with
# selects vectorise, and keep each multiply-add as it was written.
add_compile_options(-Wall -Wextra $<$<BOOL:${ACLNN_WERROR}>:-Werror> -fno-strict-aliasing
                    -fno-math-errno -fno-trapping-math -ffp-contract=off -fno-plt)
add_compile_definitions(_GNU_SOURCE)
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
  # A loop that calls libm cannot be vectorised, and & between comparisons avoids a branch.
  add_compile_options(-Wno-pass-failed -Wno-bitwise-instead-of-logical)
endif()
if(ACLNN_SANITIZE)
  add_compile_options(-fsanitize=${ACLNN_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=${ACLNN_SANITIZE})
endif()

set(generated ${CMAKE_BINARY_DIR}/generated)
file(GLOB_RECURSE generator_inputs CONFIGURE_DEPENDS
     csrc/*.toml csrc/codegen/*.py aclnn_py/_spec/*.py include/*.h)
file(GLOB specs CONFIGURE_DEPENDS csrc/ops/*/*.toml)
list(TRANSFORM specs REPLACE ".*/([^/]+)/[^/]+$" "\\1" OUTPUT_VARIABLE families)
list(REMOVE_DUPLICATES families)
list(TRANSFORM families REPLACE "(.+)" "${generated}/private/plans/\\1.c" OUTPUT_VARIABLE planners)
list(TRANSFORM planners REPLACE "c$" "h" OUTPUT_VARIABLE plan_headers)
set(operator_table ${generated}/private/operator_table.c)
set(legacy_types ${generated}/private/legacy_types)
add_custom_command(
  OUTPUT ${CMAKE_BINARY_DIR}/generated.stamp
  BYPRODUCTS ${generated}/private/api_ascendcl.c ${generated}/private/api_ascendcl.h
             ${generated}/private/api_nnopbase.c ${generated}/private/api_nnopbase.h
             ${generated}/private/api_hccl.c ${generated}/private/api_hccl.h
             ${generated}/private/catalog.h ${generated}/private/handles.h
             ${generated}/private/profile_names.h ${operator_table} ${planners} ${plan_headers}
             ${legacy_types}.c ${legacy_types}.h
  COMMAND Python::Interpreter -B ${CMAKE_SOURCE_DIR}/csrc/codegen ${generated}
  COMMAND ${CMAKE_COMMAND} -E touch ${CMAKE_BINARY_DIR}/generated.stamp
  DEPENDS ${generator_inputs})
add_custom_target(generate DEPENDS ${CMAKE_BINARY_DIR}/generated.stamp)
include_directories(include csrc ${generated}/include ${generated}/private)

function(add_shim_library name entry_points)
  list(TRANSFORM ARGN REPLACE "(.+)" "csrc/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "\\.isa\\.c$")
  add_library(${name} SHARED ${sources} ${entry_points})
  add_dependencies(${name} generate)
  # nodelete: threads and fork handlers outlive a dlclose.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  if(NOT ACLNN_SANITIZE)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
  target_link_libraries(${name} PRIVATE Threads::Threads m)
endfunction()

add_shim_library(ascendcl ${generated}/private/api_ascendcl.c runtime checks legacy ranks)
add_shim_library(nnopbase ${generated}/private/api_nnopbase.c descriptors executor)
add_shim_library(opapi "${planners};${legacy_types}.c" engine plan ops)
add_shim_library(hccl ${generated}/private/api_hccl.c hccl)
# csrc/common keeps no state, so each library has its own hidden copy of what it uses.
target_sources(ascendcl PRIVATE csrc/common/footprint.c csrc/common/interval.c csrc/common/json.c)
foreach(name nnopbase opapi)
  target_sources(${name} PRIVATE csrc/common/tensor.c csrc/common/walk.c csrc/common/footprint.c
                                 csrc/common/interval.c)
endforeach()
# A small call is mostly tiny functions of the runtime. Clang would need a linker of its own.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT ACLNN_SANITIZE)
  foreach(name ascendcl nnopbase)
    set_property(TARGET ${name} PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
    target_compile_options(${name} PRIVATE -fno-semantic-interposition)
  endforeach()
endif()
target_link_libraries(ascendcl PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(hccl PUBLIC opapi)
target_link_libraries(nnopbase PUBLIC ascendcl PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(opapi PUBLIC nnopbase PRIVATE ${CMAKE_DL_LIBS})
# Where engine/blas.c finds OpenBLAS if both packages are in one site directory.
set_property(TARGET opapi APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../../../scipy_openblas32/lib")

# The model of an AI Core, on which users' Ascend C kernels run.
add_shim_library(ascendc_runtime "" ascendc)
target_include_directories(ascendc_runtime PRIVATE csrc/home/tikcpp/include)
target_link_libraries(ascendc_runtime PUBLIC nnopbase)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS csrc/*.isa.c)
# A short loop that crosses a cache line can take twice as long.
target_compile_options(opapi PRIVATE -falign-loops=64)
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  add_dependencies(kernels_${isa} generate)
  target_compile_definitions(kernels_${isa} PRIVATE ISA_SUFFIX=${isa})
  target_compile_options(kernels_${isa} PRIVATE -falign-loops=64 ${ARGN})
  target_link_libraries(opapi PRIVATE kernels_${isa})
endfunction()

add_kernels(baseline)
if(ACLNN_SANITIZE STREQUAL "thread" OR CMAKE_BUILD_TYPE STREQUAL "Debug")
  # Sooner compiled. TSan loses little: every ISA shares its work out through the same pool.
  target_compile_definitions(opapi PRIVATE BASELINE_ONLY)
  target_compile_definitions(kernels_baseline PRIVATE BASELINE_ONLY)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  # Only the shortest loops, whose counting is a good part of their work.
  set(unroll -funroll-loops --param=max-unroll-times=2 --param=max-unrolled-insns=24)
  add_kernels(avx2 ${avx2} "$<$<C_COMPILER_ID:GNU>:${unroll}>")
  add_kernels(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
endif()

set(placeholders runtime acl_op_compiler ge_runner graph acl_tdt_channel mspti msprofiler)
foreach(name ${placeholders})
  add_library(${name} SHARED csrc/home/placeholder.c)
  target_link_libraries(${name} PRIVATE -Wl,--no-as-needed ascendcl)
endforeach()

# The parts into which a vendor splits libopapi. dlsym on one goes on to what it depends on.
set(opapi_parts opapi_math opapi_nn opapi_cv opapi_transformer aclnn_math aclnn_ops_infer
                aclnn_ops_train aclnn_rand)
foreach(name ${opapi_parts})
  add_library(${name} SHARED csrc/home/placeholder.c)
  target_link_libraries(${name} PRIVATE -Wl,--no-as-needed opapi)
endforeach()
# torch_npu looks in this one for HcclGroupStart and HcclGroupEnd.
add_library(hcomm SHARED csrc/home/placeholder.c)
target_link_libraries(hcomm PRIVATE -Wl,--no-as-needed hccl)
add_library(ascend_hal SHARED csrc/home/placeholder.c)

add_executable(npu-smi csrc/home/npu_smi.c)
target_link_libraries(npu-smi PRIVATE ascendcl)
set_property(TARGET npu-smi PROPERTY INSTALL_RPATH "$ORIGIN/../lib64")

set(home _aclnn_native/home)
install(TARGETS ascendcl nnopbase opapi hccl hcomm ascendc_runtime ascend_hal ${placeholders}
        ${opapi_parts}
        DESTINATION ${home}/lib64)
install(TARGETS ascend_hal DESTINATION ${home}/driver/lib64/driver)
install(TARGETS npu-smi DESTINATION ${home}/bin)
install(DIRECTORY csrc/home/pyacl/ ${generated}/pyacl/ DESTINATION ${home}/python/site-packages/acl
        FILES_MATCHING PATTERN "*.py" PATTERN "__pycache__" EXCLUDE)
install(DIRECTORY include ${generated}/include DESTINATION ${home})
install(DIRECTORY csrc/home/tikcpp ${generated}/tikcpp DESTINATION ${home}/compiler
        PATTERN "__pycache__" EXCLUDE)
# Kernels include parts of kernel_operator.h by these names.
foreach(name kernel_common kernel_tensor kernel_tensor_impl kernel_tpipe kernel_tpipe_impl
             kernel_type kernel_utils kernel_operator_intf)
  install(FILES csrc/home/kernel_part.h DESTINATION ${home}/compiler/tikcpp/include RENAME ${name}.h)
endforeach()
install(PROGRAMS csrc/home/bisheng DESTINATION ${home}/bin)
install(FILES csrc/home/set_env.sh DESTINATION ${home})
foreach(folder opp runtime)
  install(FILES csrc/home/keep.txt DESTINATION ${home}/${folder})
endforeach()
install(DIRECTORY ${generated}/python/ DESTINATION _aclnn_native)
install(DIRECTORY csrc/catalog csrc/ops DESTINATION _aclnn_native/share
        FILES_MATCHING PATTERN "*.toml")

if(SKBUILD)
  add_subdirectory(csrc/python)
endif()
if(ACLNN_C_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
