#include "engine/transpose.h"

#include "common/walk.h"
#include "engine/lookahead.h"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { VECTOR_SIZE = 16, ROWS_AHEAD = 8 };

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
ALWAYS_INLINE Bytes zip(Bytes a, Bytes b, int64_t half, int size)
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
#define SHUFFLE_ROWS(Type, rows, step, count, zip_rows, ...)                                       \
    UNROLL_FULLY(4) for (int round = 0; round < __builtin_ctzll((uint64_t)(count)); round++)       \
    {                                                                                              \
        Type zipped[VECTOR_SIZE];                                                                  \
        UNROLL_FULLY(16)                                                                           \
        for (int64_t i = 0; i < (count); i++)                                                      \
            zipped[i] = zip_rows((rows)[i / 2 * (step)], (rows)[(i / 2 + (count) / 2) * (step)],   \
                                 i % 2, __VA_ARGS__);                                              \
        UNROLL_FULLY(16) for (int64_t i = 0; i < (count); i++)(rows)[i * (step)] = zipped[i];      \
    }

ALWAYS_INLINE void transpose_square(char *to, int64_t to_pitch, const char *from,
                                    int64_t from_pitch, int size)
{
    const int64_t side = VECTOR_SIZE / size;
    Bytes rows[VECTOR_SIZE];
    UNROLL_FULLY(16)
    for (int64_t i = 0; i < side; i++)
        rows[i] = *(const Bytes *)(from + i * from_pitch);
    SHUFFLE_ROWS(Bytes, rows, 1, side, zip, size)
    UNROLL_FULLY(16)
    for (int64_t i = 0; i < side; i++)
        *(Bytes *)(to + i * to_pitch) = rows[i];
}

#ifdef __AVX2__
#ifdef __AVX512F__
enum { PARTS = 4 };
typedef __m512i Register;
#define WIDE(name) _mm512_##name
#else
enum { PARTS = 2 };
typedef __m256i Register;
#define WIDE(name) _mm256_##name
#endif
typedef long long Wide __attribute__((vector_size(PARTS * VECTOR_SIZE), aligned(1)));

/* Zips each part of 16 bytes by itself. */
ALWAYS_INLINE Register zip_within(Register a, Register b, int64_t half, int size)
{
#define WIDE_ZIP(bits) (half ? WIDE(unpackhi_epi##bits)(a, b) : WIDE(unpacklo_epi##bits)(a, b))
    return size == 2 ? WIDE_ZIP(16) : size == 4 ? WIDE_ZIP(32) : WIDE_ZIP(64);
}

ALWAYS_INLINE Register zip_parts(Register a, Register b, int64_t half, int size)
{
    (void)size;
#ifdef __AVX512F__
    const Register low = _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11);
    return _mm512_permutex2var_epi64(a, low + 4 * half, b);
#else
    return half ? _mm256_permute2x128_si256(a, b, 0x31) : _mm256_permute2x128_si256(a, b, 0x20);
#endif
}

/* A square of small squares, for elements of 2, 4 or 8 bytes. */
ALWAYS_INLINE void transpose_wide_square(char *to, int64_t to_pitch, const char *from,
                                         int64_t from_pitch, int size)
{
    const int64_t side = VECTOR_SIZE / size;
    Register rows[PARTS * VECTOR_SIZE / 2];
    UNROLL_FULLY(4)
    for (int64_t part = 0; part < PARTS; part++) {
        UNROLL_FULLY(8)
        for (int64_t i = 0; i < side; i++, from += from_pitch)
            rows[part * side + i] = *(const Wide *)from;
        SHUFFLE_ROWS(Register, rows + part * side, 1, side, zip_within, size)
    }
    UNROLL_FULLY(8)
    for (int64_t first = 0; first < side; first++) {
        SHUFFLE_ROWS(Register, rows + first, side, PARTS, zip_parts, size)
        UNROLL_FULLY(4)
        for (int64_t part = 0; part < PARTS; part++)
            *(Wide *)(to + (part * side + first) * to_pitch) = rows[part * side + first];
    }
}
#endif

/* Short runs far apart end before the processor starts to fetch ahead by itself. So each square
 * asks for its share of later rows, in their order. They need not exist. */
ALWAYS_INLINE void transpose_squares(char *to, int64_t to_pitch, const char *from,
                                     int64_t from_pitch, int64_t rows, int64_t columns, int size,
                                     int64_t bytes)
{
    const int64_t side = bytes / size;
    const int64_t share =
        imaxabs(from_pitch) > 16 * CACHE_LINE ? ceil_div(side * bytes, CACHE_LINE) : 0;
    for (int64_t row = 0; row < rows; row += side) {
        Lookahead ahead = {from + (row + max_i64(side, ROWS_AHEAD)) * from_pitch, side,
                           columns * size, from_pitch, 0};
        for (int64_t column = 0; column < columns; column += side) {
            char *target = to + column * to_pitch + row * size;
            const char *source = from + row * from_pitch + column * size;
            for (int64_t i = 0; i < share; i++)
                fetch_line(&ahead);
#ifdef __AVX2__
            if (bytes > VECTOR_SIZE) {
                transpose_wide_square(target, to_pitch, source, from_pitch, size);
                continue;
            }
#endif
            transpose_square(target, to_pitch, source, from_pitch, size);
        }
    }
}

ALWAYS_INLINE void transpose_sized(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                                   int64_t rows, int64_t columns, int size)
{
    const int64_t side = VECTOR_SIZE / size;
    const int64_t whole_rows = rows - rows % side;
    const int64_t whole_columns = columns - columns % side;
    transpose_squares(to, to_pitch, from, from_pitch, whole_rows, whole_columns, size, VECTOR_SIZE);
    for (int64_t column = whole_columns; column < columns; column++)
        copy_run(to + column * to_pitch, size, from + column * size, from_pitch, whole_rows, size);
    for (int64_t row = whole_rows; row < rows; row++)
        copy_run(to + row * size, to_pitch, from + row * from_pitch, size, columns, size);
}

static void transpose_narrow(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                             int64_t rows, int64_t columns, int size)
{
    WITH_CONSTANT_SIZE(size, transpose_sized, to, to_pitch, from, from_pitch, rows, columns);
}

static void transpose(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                      int64_t rows, int64_t columns, int size)
{
#ifdef __AVX2__
    const int64_t side = (int64_t)sizeof(Wide) >> __builtin_ctz((unsigned)size);
    const int64_t height = rows & -side;
    const int64_t width = columns & -side;
    if (size >= 2 && size <= 8 && height > 0 && width > 0) {
        if (size == 2)
            transpose_squares(to, to_pitch, from, from_pitch, height, width, 2, sizeof(Wide));
        else if (size == 4)
            transpose_squares(to, to_pitch, from, from_pitch, height, width, 4, sizeof(Wide));
        else
            transpose_squares(to, to_pitch, from, from_pitch, height, width, 8, sizeof(Wide));
        if (width < columns)
            transpose_narrow(to + width * to_pitch, to_pitch, from + width * size, from_pitch,
                             height, columns - width, size);
        to += height * size;
        from += height * from_pitch;
        rows -= height;
    }
#endif
    if (rows > 0)
        transpose_narrow(to, to_pitch, from, from_pitch, rows, columns, size);
}

const Transposer ISA_SYMBOL(transposer) = {transpose};
