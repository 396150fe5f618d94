/* Small tools for every C file. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The private interface between our libraries. Its names start with shim_. */
#define SHARED __attribute__((visibility("default")))
/* Ends a declaration of that interface whose C name lacks the prefix. */
#define SHARED_AS(name) __asm__("shim_" #name) SHARED
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Given a number, Clang unrolls a loop before it inlines or vectorises, and much then stays scalar.
 * The first is for a count that is a constant, of at most `most`, once it is inlined. The second is
 * for a loop that the compiler is to vectorise. */
#define PRAGMA(words) _Pragma(#words)
#ifdef __clang__
#define UNROLL_FULLY(most) PRAGMA(clang loop unroll(full))
#define UNROLL_VECTORS(count)
#else
#define UNROLL_FULLY(most) PRAGMA(GCC unroll most)
#define UNROLL_VECTORS(count) PRAGMA(GCC unroll count)
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer) - offsetof(Type, member)))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const int failed_with = (call);                                                            \
        if (failed_with != 0)                                                                      \
            return failed_with;                                                                    \
    } while (0)

enum { MAX_RANK = 8 };
enum { CACHE_LINE = 64 };

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t ceil_div(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}
