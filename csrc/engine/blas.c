/* OpenBLAS, for double and complex products. It is loaded at first use and kept to one thread: its
 * own split of the work would make the bytes of a result depend on the thread count. */
#include <dlfcn.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "engine/matrix.h"
#include "runtime/call.h"

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 };

/* Its loader and each running call take a buffer of 32 MiB from a table, which maps it at first
 * need. OpenBLAS exits if that fails, or if the table is full. */
enum { LIBRARY_AND_TWO_BUFFERS = 100 << 20, MAX_CALLS = 64 };

#define GEMM_TYPE(Factor)                                                                          \
    (int, int, int, int, int, int, Factor, const void *, int, const void *, int, Factor, void *,   \
     int)

static struct {
    void(*dgemm) GEMM_TYPE(double);
    void(*zgemm) GEMM_TYPE(const double *);
    void (*set_threads)(int);
    sem_t buffers;
    bool is_ready;
} blas;

/* As it loads, it starts a spinning thread for each other CPU that its loader may run on. */
static void *open_without_threads(const char *path)
{
    cpu_set_t allowed;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    const bool is_pinned = sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
                           sched_setaffinity(0, sizeof here, &here) == 0;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (is_pinned)
        sched_setaffinity(0, sizeof allowed, &allowed);
    return library;
}

static aclnnStatus check_address_space(void)
{
    void *trial = mmap(NULL, LIBRARY_AND_TWO_BUFFERS, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return shim_fail(RULE_BLAS_MISSING,
                         "OpenBLAS needs 100 MiB of address space, and there is less.");
    munmap(trial, LIBRARY_AND_TWO_BUFFERS);
    return ACLNN_SUCCESS;
}

/* Maps the first call's buffer now. Where address space is rationed, another might fail, so calls
 * then take turns. */
static aclnnStatus reserve_buffers(void)
{
    enum { SIDE = 128 }; /* smaller products take no buffer */
    static double zeros[2][SIDE * SIDE];
    blas.dgemm(ROW_MAJOR, AS_IS, AS_IS, SIDE, SIDE, SIDE, 1, zeros[0], SIDE, zeros[0], SIDE, 0,
               zeros[1], SIDE);
    struct rlimit space = {0};
    getrlimit(RLIMIT_AS, &space);
    sem_init(&blas.buffers, 0, space.rlim_cur == RLIM_INFINITY ? MAX_CALLS : 1);
    blas.is_ready = true;
    return ACLNN_SUCCESS;
}

static bool find_functions(void *library)
{
    blas.dgemm = dlsym(library, "scipy_cblas_dgemm");
    blas.zgemm = dlsym(library, "scipy_cblas_zgemm");
    blas.set_threads = dlsym(library, "scipy_openblas_set_num_threads");
    return blas.dgemm && blas.zgemm && blas.set_threads;
}

aclnnStatus gemm_prepare(void)
{
    if (blas.is_ready)
        return ACLNN_SUCCESS;
    TRY(check_address_space());
    const char *path = getenv("ACLNN_SHIM_BLAS");
    void *library = open_without_threads(path && *path ? path : "libscipy_openblas.so");
    if (!library || !find_functions(library)) {
        const char *why = dlerror();
        return shim_fail(RULE_BLAS_MISSING,
                         "This product needs scipy-openblas32, which cannot be loaded: %s.",
                         why ? why : "a function is missing");
    }
    blas.set_threads(1);
    return reserve_buffers();
}

static uint64_t *integer_at(Matrix m, int64_t row, int64_t column)
{
    return (uint64_t *)m.data + row * m.row_step + column * m.column_step;
}

/* Unsigned, so that it wraps. */
static void multiply_integers(Matrix c, Matrix a, Matrix b, int64_t alpha, int64_t beta)
{
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t j = 0; j < c.columns; j++) {
            uint64_t sum = 0;
            for (int64_t k = 0; k < a.columns; k++)
                sum += *integer_at(a, i, k) * *integer_at(b, k, j);
            uint64_t *result = integer_at(c, i, j);
            *result = (uint64_t)alpha * sum + (beta ? (uint64_t)beta * *result : 0);
        }
}

typedef struct {
    int order;
    int step;
} Layout;

static Layout layout_of(Matrix m)
{
    const int order = matrix_has_dense_rows(m) ? AS_IS : TRANSPOSED;
    if (order == TRANSPOSED)
        m = matrix_transposed(m);
    return (Layout){order, (int)(m.rows == 1 ? m.columns : m.row_step)};
}

#define CALL_GEMM(function, alpha, beta)                                                           \
    function(ROW_MAJOR, left.order, right.order, (int)c.rows, (int)c.columns, (int)a.columns,      \
             alpha, a.data, left.step, b.data, right.step, beta, c.data, layout_of(c).step)

static void multiply_into_rows(Matrix c, Matrix a, Matrix b, double alpha, double beta)
{
    const Layout left = layout_of(a);
    const Layout right = layout_of(b);
    while (sem_wait(&blas.buffers) != 0) /* a signal cut it short */
        continue;
    if (c.dtype == ACL_DOUBLE)
        CALL_GEMM(blas.dgemm, alpha, beta);
    else
        CALL_GEMM(blas.zgemm, ((double[]){alpha, 0}), ((double[]){beta, 0}));
    sem_post(&blas.buffers);
}

void gemm(Matrix c, Matrix a, Matrix b, double alpha, double beta)
{
    if (c.dtype == ACL_INT64)
        multiply_integers(c, a, b, (int64_t)alpha, (int64_t)beta);
    else if (matrix_has_dense_rows(c))
        multiply_into_rows(c, a, b, alpha, beta);
    else
        multiply_into_rows(matrix_transposed(c), matrix_transposed(b), matrix_transposed(a), alpha,
                           beta);
}
