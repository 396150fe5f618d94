#include "engine/transpose.h"

#include "engine/walk.h"

#ifdef __x86_64__
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { VECTOR_SIZE = 16, LINE = 64, ROWS_AHEAD = 8 };

typedef uint8_t Bytes __attribute__((vector_size(VECTOR_SIZE), aligned(1)));

#ifdef __x86_64__
#define ZIP(bits, lanes)                                                                           \
    (Bytes)(half ? _mm_unpackhi_epi##bits((__m128i)a, (__m128i)b)                                  \
                 : _mm_unpacklo_epi##bits((__m128i)a, (__m128i)b))
#elif defined(__aarch64__)
#define ZIP_AS(Type, bits)                                                                         \
    (Bytes)(half ? vzip2q_u##bits((Type)a, (Type)b) : vzip1q_u##bits((Type)a, (Type)b))
#define ZIP(bits, lanes) ZIP_AS(uint##bits##x##lanes##_t, bits)
#endif

/* The elements of one half of a and of b, by turns. */
ALWAYS_INLINE Bytes zip(Bytes a, Bytes b, int half, int size)
{
#ifdef ZIP
    return size == 1 ? ZIP(8, 16) : size == 2 ? ZIP(16, 8) : size == 4 ? ZIP(32, 4) : ZIP(64, 2);
#else
    Bytes zipped = {0};
    for (int i = 0; i < VECTOR_SIZE; i++)
        zipped[i] = (i / size % 2 ? b : a)[8 * half + i / size / 2 * size + i % size];
    return zipped;
#endif
}

/* As many perfect shuffles as an index has bits swap the row and column bits. */
ALWAYS_INLINE void transpose_square(char *to, int64_t to_pitch, const char *from,
                                    int64_t from_pitch, int size)
{
    const int64_t side = VECTOR_SIZE / size;
    Bytes rows[VECTOR_SIZE];
    Bytes zipped[VECTOR_SIZE];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        rows[i] = *(const Bytes *)(from + i * from_pitch);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctzll((uint64_t)side); round++) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++) {
            zipped[2 * i] = zip(rows[i], rows[i + side / 2], 0, size);
            zipped[2 * i + 1] = zip(rows[i], rows[i + side / 2], 1, size);
        }
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        *(Bytes *)(to + i * to_pitch) = rows[i];
}

/* Runs this short end before the processor starts to fetch ahead by itself. */
ALWAYS_INLINE void fetch_rows(const char *from, int64_t pitch, int64_t rows, int64_t bytes)
{
    for (int64_t row = 0; row < rows; row++)
        for (int64_t at = 0; at < bytes; at += LINE)
            __builtin_prefetch(from + row * pitch + at);
}

ALWAYS_INLINE void transpose_sized(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                                   int64_t rows, int64_t columns, int size)
{
    const int64_t side = VECTOR_SIZE / size;
    const int64_t whole_rows = rows - rows % side;
    const int64_t whole_columns = columns - columns % side;
    for (int64_t row = 0; row < whole_rows; row += side) {
        const int64_t ahead = row + max_i64(side, ROWS_AHEAD);
        if (ahead + side <= rows && imaxabs(from_pitch) > 16 * LINE)
            fetch_rows(from + ahead * from_pitch, from_pitch, side, columns * size);
        for (int64_t column = 0; column < whole_columns; column += side)
            transpose_square(to + column * to_pitch + row * size, to_pitch,
                             from + row * from_pitch + column * size, from_pitch, size);
    }
    for (int64_t column = whole_columns; column < columns; column++)
        copy_run(to + column * to_pitch, size, from + column * size, from_pitch, whole_rows, size);
    for (int64_t row = whole_rows; row < rows; row++)
        copy_run(to + row * size, to_pitch, from + row * from_pitch, size, columns, size);
}

void transpose_block(char *to, int64_t to_pitch, const char *from, int64_t from_pitch, int64_t rows,
                     int64_t columns, int size)
{
    WITH_CONSTANT_SIZE(size, transpose_sized, to, to_pitch, from, from_pitch, rows, columns);
}
