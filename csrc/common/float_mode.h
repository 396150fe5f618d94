/* The host may have flush-to-zero, another rounding mode or traps switched on. */
#pragma once

#include <stdint.h>

#ifdef __x86_64__
#include <xmmintrin.h>

typedef unsigned FloatMode;

static inline FloatMode float_mode_enter(void)
{
    enum { IEEE_MODE = 0x1f80, FLAGS = 0x3f };
    const FloatMode host = _mm_getcsr();
    if ((host & ~(unsigned)FLAGS) != IEEE_MODE)
        _mm_setcsr(IEEE_MODE);
    return host;
}

static inline void float_mode_leave(FloatMode host)
{
    if (_mm_getcsr() != host)
        _mm_setcsr(host);
}
#else
#include <fenv.h>

typedef fenv_t FloatMode;

static inline FloatMode float_mode_enter(void)
{
    FloatMode host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    return host;
}

static inline void float_mode_leave(FloatMode host)
{
    fesetenv(&host);
}
#endif
