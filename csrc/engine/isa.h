/* A file named *.isa.c is compiled once for each instruction set, and defines its tables as
 * ISA_SYMBOL(name). Other files declare such a table and pick a build of it when they plan. */
#pragma once

#include "executor/settings.h"

#define ISA_JOIN(name, suffix) name##_##suffix
#define ISA_EXPAND(name, suffix) ISA_JOIN(name, suffix)
#define ISA_SYMBOL(name) ISA_EXPAND(name, ISA_SUFFIX)

#if defined(__x86_64__) && !defined(BASELINE_ONLY)
#define ISA_DECLARE(Type, name) extern const Type name##_baseline, name##_avx2, name##_avx512
#define ISA_PICK(name)                                                                             \
    (shim_settings()->isa == ISA_AVX512 ? &name##_avx512                                           \
     : shim_settings()->isa == ISA_AVX2 ? &name##_avx2                                             \
                                        : &name##_baseline)
#else
#define ISA_DECLARE(Type, name) extern const Type name##_baseline
#define ISA_PICK(name) (&name##_baseline)
#endif
