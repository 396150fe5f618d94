/* Elimination on dense matrices, stored by rows. decompositions.c includes this once for each
 * Number, with NAMED, CONJUGATE and MAGNITUDE to match. */

static void NAMED(subtract_multiple)(Number *restrict row, Number factor,
                                     const Number *restrict other, int64_t length)
{
    for (int64_t j = 0; j < length; j++)
        row[j] -= factor * other[j];
}

static void NAMED(swap_rows)(Number *row, Number *other, int64_t length)
{
    for (int64_t j = 0; j < length; j++) {
        const Number kept = row[j];
        row[j] = other[j];
        other[j] = kept;
    }
}

/* Makes a upper triangular, with partial pivoting, and does the same to the rows of b. Returns the
 * sign of the permutation. */
static int NAMED(eliminate)(Number *a, int64_t n, Number *b, int64_t width)
{
    int sign = 1;
    for (int64_t k = 0; k < n; k++) {
        int64_t pivot = k;
        for (int64_t i = k + 1; i < n; i++)
            if (MAGNITUDE(a[i * n + k]) > MAGNITUDE(a[pivot * n + k]) || isnan(creal(a[i * n + k])))
                pivot = i;
        if (pivot != k) {
            NAMED(swap_rows)(a + k * n, a + pivot * n, n);
            NAMED(swap_rows)(b + k * width, b + pivot * width, width);
            sign = -sign;
        }
        for (int64_t i = k + 1; i < n && a[k * n + k] != 0; i++) {
            const Number factor = a[i * n + k] / a[k * n + k];
            NAMED(subtract_multiple)(a + i * n + k + 1, factor, a + k * n + k + 1, n - k - 1);
            NAMED(subtract_multiple)(b + i * width, factor, b + k * width, width);
        }
    }
    return sign;
}

/* Turns b into the solution of a x = b, and reads one triangle of a. */
static void NAMED(substitute)(const Number *a, int64_t n, Number *b, int64_t width,
                              Triangle triangle)
{
    for (int64_t step = 0; step < n; step++) {
        const int64_t i = triangle.is_upper ? n - 1 - step : step;
        const int64_t first_solved = triangle.is_upper ? i + 1 : 0;
        for (int64_t k = first_solved; k < first_solved + step; k++)
            NAMED(subtract_multiple)(b + i * width, a[i * n + k], b + k * width, width);
        for (int64_t j = 0; j < width && !triangle.is_unit; j++)
            b[i * width + j] /= a[i * n + i];
    }
}

static void NAMED(set_identity)(Matrix m)
{
    for (int64_t i = 0; i < m.rows; i++)
        for (int64_t j = 0; j < m.columns; j++)
            ((Number *)m.data)[i * m.columns + j] = i == j;
}

static void NAMED(solve)(const Matrix *m, Triangle triangle)
{
    NAMED(substitute)((Number *)m[0].data, m[0].rows, (Number *)m[1].data, m[1].columns, triangle);
}

static void NAMED(invert)(const Matrix *m, Triangle triangle)
{
    NAMED(set_identity)(m[1]);
    NAMED(eliminate)((Number *)m[0].data, m[0].rows, (Number *)m[1].data, m[1].columns);
    NAMED(solve)(m, triangle);
}

/* Gives m[1] the determinant's sign, the logarithm of its magnitude, and its own logarithm. */
static void NAMED(measure)(const Matrix *m, Triangle unused)
{
    (void)unused;
    Number *a = (Number *)m[0].data;
    Number *results = (Number *)m[1].data;
    const int64_t n = m[0].rows;
    Number sign = NAMED(eliminate)(a, n, results, 0);
    double logarithm = 0;
    for (int64_t i = 0; i < n; i++) {
        const Number pivot = a[i * n + i];
        const double size = MAGNITUDE(pivot);
        sign *= size == 0 ? 0 : pivot == size ? 1 : pivot == -size ? -1 : pivot / size;
        logarithm += log(size);
    }
    results[SIGN] = sign == 0 ? 0 : sign;
    results[LOG_MAGNITUDE] = logarithm;
    results[LOGARITHM] = sign == 0 ? logarithm : logarithm + LOG_OF_SIGN(sign);
}

/* Applies I - tau v v^H to each row of m from `first` on, where v is 1 at k and then `tail`. */
static void NAMED(reflect)(Matrix m, int64_t first, int64_t k, const Number *tail, Number tau)
{
    const int64_t length = m.columns - k - 1;
    for (int64_t i = first; i < m.rows && tau != 0; i++) {
        Number *x = (Number *)m.data + i * m.columns + k;
        Number along = x[0];
        for (int64_t j = 0; j < length; j++)
            along += CONJUGATE(tail[j]) * x[1 + j];
        x[0] -= tau * along;
        NAMED(subtract_multiple)(x + 1, tau * along, tail, length);
    }
}

/* Turns x into its image and the tail of its reflector, as LAPACK does. Returns tau. */
static Number NAMED(make_reflector)(Number *x, int64_t length)
{
    double tail_norm = 0;
    for (int64_t j = 1; j < length; j++)
        tail_norm = hypot(tail_norm, MAGNITUDE(x[j]));
    if (tail_norm == 0 && cimag(x[0]) == 0)
        return 0;
    const double image = -copysign(hypot(MAGNITUDE(x[0]), tail_norm), creal(x[0]));
    const Number tau = (image - x[0]) / image;
    for (int64_t j = 1; j < length; j++)
        x[j] /= x[0] - image;
    x[0] = image;
    return tau;
}

/* Householder's method on transposes, in which a column is dense. m[0] becomes R and m[1] Q. m[2]
 * has room for each reflector's tau. */
static void NAMED(factor_qr)(const Matrix *m, Triangle unused)
{
    (void)unused;
    const int64_t height = m[0].columns;
    Number *taus = (Number *)m[2].data;
    for (int64_t k = 0; k < m[2].columns; k++) {
        Number *x = (Number *)m[0].data + k * height + k;
        taus[k] = NAMED(make_reflector)(x, height - k);
        NAMED(reflect)(m[0], k + 1, k, x + 1, CONJUGATE(taus[k]));
    }
    NAMED(set_identity)(m[1]);
    for (int64_t k = m[2].columns - 1; k >= 0; k--) {
        Number *tail = (Number *)m[0].data + k * height + k + 1;
        NAMED(reflect)(m[1], k, k, tail, taus[k]);
        memset(tail, 0, (size_t)(height - k - 1) * sizeof *tail);
    }
}

#undef Number
#undef NAMED
#undef CONJUGATE
#undef MAGNITUDE
#undef LOG_OF_SIGN
