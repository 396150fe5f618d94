/* Complex numbers from their parts, and the angle of a number. */
#include "engine/float_math.h"
#include "engine/loop.h"

/* The expressions name the inputs a and b. */
#define PARTS_LOOP(name, width, Real, real, imaginary)                                             \
    static void name(void *out, const void *const *inputs, int64_t count)                          \
    {                                                                                              \
        const Real *first = inputs[0];                                                             \
        const Real *second = inputs[1];                                                            \
        INDEPENDENT for (int64_t i = 0; i < width(count); i++)                                     \
        {                                                                                          \
            const Real a = first[i];                                                               \
            const Real b = second[i];                                                              \
            ((Real *)out)[2 * i] = (Real)(real);                                                   \
            ((Real *)out)[2 * i + 1] = (Real)(imaginary);                                          \
        }                                                                                          \
    }

PARTS_LOOP(cartesian_float, VECTOR, float, a, b)
PARTS_LOOP(cartesian_double, VECTOR, double, a, b)
MAP_KERNEL(cartesian, FLOAT_LOOPS(cartesian), .complex_output = true);

#define IS_HUGE(angle) (fabsf(angle) > TRIG_LIMIT)
PARTS_LOOP(polar_near, VECTOR, float, (a * shifted_sine(b, 0.5)), (a * shifted_sine(b, 0)))
PARTS_LOOP(polar_far, SCALAR, float, (a * (IS_HUGE(b) ? cos((double)b) : shifted_sine(b, 0.5))),
           (a * (IS_HUGE(b) ? sin((double)b) : shifted_sine(b, 0))))
PARTS_LOOP(polar_double, SCALAR, double, (a * cos(b)), (a * sin(b)))

static void polar_float(void *out, const void *const *inputs, int64_t count)
{
    int has_huge_angle = 0;
    for (int64_t i = 0; i < VECTOR(count); i++)
        has_huge_angle |= IS_HUGE(((const float *)inputs[1])[i]);
    (has_huge_angle ? polar_far : polar_near)(out, inputs, count);
}
MAP_KERNEL(polar, FLOAT_LOOPS(polar), .complex_output = true);

FOR_COMPLEX(angle, 1, carg(a))
CHEAP_KERNEL(angle, 1, 1, a != a ? a : a < 0 ? (__typeof__(a))M_PI : 0, COMPLEX_LOOP(angle));
