/* A block of b is packed into panels, a few vectors wide. Each strip of rows of a, which stays in
 * the first cache, is multiplied by one panel after another, with the sums in registers. */
#include "engine/float_product.h"

#include "engine/floats.h"
#include "engine/lookahead.h"
#include "engine/pairs.h"

#if defined(__AVX512F__) || defined(__aarch64__) /* they have 32 registers */
#define VECTORS 4
#else
#define VECTORS 2
#endif
enum { STRIP = 6, SHORT_STRIP = 4, PANEL = VECTORS * WIDTH };
enum { TURN = 8 }; /* terms from one request for memory to the next */

/* One strip by one panel. */
typedef struct {
    const float *a[STRIP];   /* a strip that is too short repeats its last row */
    const int32_t *depth_at; /* null if the rows are dense */
    const float *panel;
    int64_t depth;
    int64_t rows;
    float *c;
    int64_t c_step;
    const float *addend;
    int64_t addend_step;
    float alpha;
    float beta;
    Terms terms;
    Lookahead next_rows;
    Lookahead next_block;
} Part;

ALWAYS_INLINE void add_terms(Floats (*sums)[VECTORS], const float *const *a, int64_t at,
                             const float *b, int rows, int vectors, Terms terms)
{
    Floats weights[VECTORS];
    for (int j = 0; j < vectors; j++)
        weights[j] = floats_at(b, j * WIDTH, ACL_FLOAT);
    UNROLL_FULLY(6)
    for (int i = 0; i < rows; i++) {
        const Floats factor = floats_of(a[i][at]);
#ifdef __aarch64__ /* GCC would load every row's factor first, and push sums out of the registers  \
                    */
        __asm__ volatile("");
#endif
        UNROLL_FULLY(4)
        for (int j = 0; j < vectors; j++)
            sums[i][j] = add_term(factor, weights[j], sums[i][j], terms);
    }
}

ALWAYS_INLINE void multiply_part(Part *part, int rows, int vectors, bool gathers, Terms terms)
{
    Floats sums[STRIP][VECTORS];
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < vectors; j++)
            sums[i][j] = floats_of(0);
        for (int j = 0; j < vectors * WIDTH; j += CACHE_LINE / sizeof(float))
            __builtin_prefetch(part->c + i * part->c_step + j);
    }
    const float *a[STRIP];
    for (int i = 0; i < rows; i++)
        a[i] = part->a[i];
    const float *panel = part->panel;
    const int32_t *depth_at = part->depth_at;
    const int64_t depth = part->depth;
    int64_t k = 0;
    for (; terms != TINY_PAIRED_TERMS && k + TURN <= depth; k += TURN) {
        fetch_line(&part->next_block);
        fetch_line(&part->next_rows);
        UNROLL_FULLY(8)
        for (int64_t step = 0; step < TURN; step++)
            add_terms(sums, a, gathers ? depth_at[k + step] : k + step,
                      panel + (k + step) * vectors * WIDTH, rows, vectors, terms);
    }
#pragma GCC unroll 1
    for (; k < depth; k++)
        add_terms(sums, a, gathers ? depth_at[k] : k, panel + k * vectors * WIDTH, rows, vectors,
                  terms);
    const Part last = *part; /* read only now, so that the sums have every register */
    UNROLL_FULLY(6)
    for (int i = 0; i < rows; i++) {
        UNROLL_FULLY(4)
        for (int j = 0; j < vectors; j++) {
            if (i >= last.rows)
                return;
            Floats result = last.alpha * sums[i][j];
            if (last.beta != 0)
                result = multiply_add(
                    floats_of(last.beta),
                    floats_at(last.addend, i * last.addend_step + j * WIDTH, ACL_FLOAT), result);
            *(Floats *)(last.c + i * last.c_step + j * WIDTH) = result;
        }
    }
}

ALWAYS_INLINE void multiply_terms(Part *part, int rows, int vectors, Terms terms)
{
    if (part->depth_at)
        multiply_part(part, rows, vectors, true, terms);
    else
        multiply_part(part, rows, vectors, false, terms);
}

#define PART_KERNEL(name, rows, vectors)                                                           \
    static void name##_##vectors(Part *part)                                                       \
    {                                                                                              \
        if (!HAS_PAIRS || part->terms == SINGLE_TERMS)                                             \
            multiply_terms(part, rows, vectors, SINGLE_TERMS);                                     \
        else if (part->terms == PAIRED_TERMS)                                                      \
            multiply_terms(part, rows, vectors, PAIRED_TERMS);                                     \
        else                                                                                       \
            multiply_terms(part, rows, vectors, TINY_PAIRED_TERMS);                                \
    }
#define PART_KERNELS(vectors)                                                                      \
    PART_KERNEL(short, SHORT_STRIP, vectors) PART_KERNEL(tall, STRIP, vectors)
PART_KERNELS(1)
PART_KERNELS(2)
#if VECTORS == 4
PART_KERNELS(3)
PART_KERNELS(4)
#endif

static void run_part(Part *part, int64_t vectors)
{
    static void (*const kernels[VECTORS][2])(Part *) = {
        {short_1, tall_1},
        {short_2, tall_2},
#if VECTORS == 4
        {short_3, tall_3},
        {short_4, tall_4},
#endif
    };
    kernels[vectors - 1][part->rows > SHORT_STRIP](part);
}

/* A part that ends within a vector is computed whole, beside it. */
static void run_partial(Part *part, int64_t columns)
{
    const int64_t rows = part->rows;
    float whole[STRIP][PANEL] = {0};
    const size_t size = (size_t)columns * sizeof(float);
    float *c = part->c;
    const int64_t c_step = part->c_step;
    for (int64_t i = 0; part->beta != 0 && i < rows; i++)
        memcpy(whole[i], part->addend + i * part->addend_step, size);
    part->addend = part->c = whole[0];
    part->addend_step = part->c_step = PANEL;
    run_part(part, ceil_div(columns, WIDTH));
    for (int64_t i = 0; i < rows; i++)
        memcpy(c + i * c_step, whole[i], size);
}

/* Partners lie `distance` elements apart for each term between them. */
static void copy_factor(float *to, int64_t step, const Matrix *from, int64_t partner,
                        int64_t distance)
{
    if (partner > 0)
        ISA_SYMBOL(pair_matrix)(to, step, from, partner * distance);
    else
        ISA_SYMBOL(widen_matrix)(to, step, from);
}

static void pack(float *buffer, Matrix b, int64_t partner)
{
    enum { BAND = 16 }; /* rows that stay in the first cache while each panel takes its share */
    const int64_t band = b.column_step == 1 ? BAND : b.rows;
    const int64_t whole = b.columns / PANEL * PANEL;
    const int64_t last_width = (int64_t)round_up((size_t)(b.columns - whole), WIDTH);
    if (b.columns % WIDTH != 0)
        memset(buffer + whole * b.rows, 0, (size_t)(last_width * b.rows) * sizeof(float));
    for (int64_t k = 0; k < b.rows; k += band)
        for (int64_t j = 0; j < b.columns; j += PANEL) {
            const int64_t width = j < whole ? PANEL : last_width;
            const Matrix piece = matrix_columns(matrix_rows(b, k, band), j, PANEL);
            copy_factor(buffer + j * b.rows + k * width, width, &piece, partner, b.row_step);
        }
}

/* Points at some rows of a, or at a copy of them. */
static void find_strip(Part *part, const FloatProduct *block, int64_t row, int64_t rows,
                       float *copy)
{
    const Matrix *a = &block->a;
    const float *first = (const float *)a->data;
    int64_t step = a->row_step;
    if (!block->row_at && (a->dtype != ACL_FLOAT || a->column_step != 1)) {
        /* Dense columns are turned a whole vector at a time. */
        const int64_t count = a->column_step == 1 ? rows : max_i64(rows, WIDTH);
        const int64_t top = max_i64(min_i64(row, a->rows - count), 0);
        const Matrix strip = matrix_rows(*a, top, count);
        copy_factor(copy, PACKED_DEPTH, &strip, block->partner, a->column_step);
        first = copy;
        step = PACKED_DEPTH;
        row -= top;
    }
    for (int64_t i = 0; i < STRIP; i++) {
        const int64_t own = row + min_i64(i, rows - 1);
        part->a[i] = first + (block->row_at ? block->row_at[own] : own * step);
    }
}

/* b is one block, and `next` is the one after it. */
static void multiply_block(const FloatProduct *block, Matrix next, Lookahead *wanted)
{
    _Alignas(CACHE_LINE) float copy[(WIDTH > (int)STRIP ? WIDTH : STRIP) * PACKED_DEPTH];
    const Matrix c = block->c;
    Part part = {.depth_at = block->depth_at,
                 .depth = block->b.rows,
                 .alpha = block->alpha,
                 .beta = block->beta,
                 .next_rows = *wanted,
                 .next_block = look_ahead(next)};
    pack(block->buffer, block->b, block->partner);
    const int64_t packed = part.depth * (int64_t)round_up((size_t)c.columns, WIDTH);
    const int b_exponent = block->partner > 0 ? least_exponent(block->buffer, 1, 0, packed) : 0;
    for (int64_t row = 0, rows = 0; row < c.rows; row += rows) {
        const int64_t left = c.rows - row;
        rows = left > STRIP && left <= 2 * SHORT_STRIP ? SHORT_STRIP : min_i64(left, STRIP);
        part.rows = rows;
        find_strip(&part, block, row, rows, copy);
        if (block->partner > 0)
            part.terms = terms_between(
                block->row_at ? block->patch_exponent
                              : least_exponent(part.a[0], rows, PACKED_DEPTH, part.depth),
                b_exponent);
        if (!block->row_at && left > rows && block->a.column_step == 1)
            part.next_rows = look_ahead(matrix_rows(block->a, row + rows, STRIP));
        for (int64_t column = 0; column < c.columns; column += PANEL) {
            const int64_t columns = min_i64(c.columns - column, PANEL);
            part.panel = block->buffer + column * part.depth;
            part.c_step = c.row_step;
            part.addend_step = block->addend_step;
            part.c = (float *)c.data + row * c.row_step + column;
            part.addend = block->addend + row * part.addend_step + column;
            if (columns % WIDTH == 0)
                run_part(&part, columns / WIDTH);
            else
                run_partial(&part, columns);
        }
    }
    *wanted = part.next_rows;
}

/* Blocks follow each other as b lies, so that the next one is on pages that were just used. */
static FloatProduct block_at(const FloatProduct *product, int64_t index, int64_t downs,
                             int64_t acrosses)
{
    const bool goes_across = product->b.column_step == 1;
    const int64_t depth = ceil_div(product->b.rows, downs);
    const int64_t k = (goes_across ? index / acrosses : index % downs) * depth;
    const int64_t column = (goes_across ? index % acrosses : index / downs) * PACKED_COLUMNS;
    FloatProduct block = *product;
    block.c = matrix_columns(product->c, column, PACKED_COLUMNS);
    block.b = matrix_rows(matrix_columns(product->b, column, PACKED_COLUMNS), k, depth);
    if (product->row_at)
        block.depth_at += k;
    else
        block.a = matrix_columns(product->a, k, depth);
    block.addend += column;
    if (k > 0) {
        block.beta = 1;
        block.addend = (const float *)block.c.data;
        block.addend_step = block.c.row_step;
    }
    return block;
}

static void multiply_packed(const FloatProduct *product)
{
    const int64_t downs = ceil_div(product->b.rows, PACKED_DEPTH);
    const int64_t acrosses = ceil_div(product->b.columns, PACKED_COLUMNS);
    Lookahead wanted = look_ahead(product->wanted);
    FloatProduct next = block_at(product, 0, downs, acrosses);
    for (int64_t index = 1; index <= downs * acrosses; index++) {
        const FloatProduct block = next;
        next = index < downs * acrosses ? block_at(product, index, downs, acrosses)
                                        : (FloatProduct){0};
        multiply_block(&block, next.b, &wanted);
    }
}

static void multiply(const FloatProduct *given)
{
    FloatProduct product = *given;
    if (!product.addend) {
        product.addend = (const float *)product.c.data;
        product.addend_step = product.c.row_step;
    }
    if (!product.row_at && is_few_rows(product.a, product.b)) {
        ISA_SYMBOL(multiply_few_rows)(&product);
        return;
    }
    pair_terms(&product);
    multiply_packed(&product);
}

const FloatKernels ISA_SYMBOL(float_kernels) = {multiply, ISA_SYMBOL(widen_matrix)};
