/* The host memory that a graph keeps for each launch that it captured.
 *
 *   aclnn run benchmarks/capture.c
 *
 * It exits with 1 if a call that repeats, as those of a model's layers do, takes over 2 KiB. */
#include <malloc.h>
#include <stdbool.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_neg.h"
#include "support.h"

enum { LAUNCHES = 10000, SIDE = 16, MATRIX_BYTES = 1 << 20, LIMIT = 2048 };

typedef struct {
    aclTensor *a, *b, *out;
} Operands;

static aclrtStream stream;
static char *memory;

static void neg(const Operands *x)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    require(aclnnNegGetWorkspaceSize(x->a, x->out, &size, &executor));
    require(aclnnNeg(memory, size, executor, stream));
}

static void add(const Operands *x)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclScalar *alpha = aclCreateScalar(&(float){1}, ACL_FLOAT);
    require(aclnnAddGetWorkspaceSize(x->a, x->b, alpha, x->out, &size, &executor));
    require(aclnnAdd(memory, size, executor, stream) | aclDestroyScalar(alpha));
}

static aclTensor *matrix(int place, int64_t rows)
{
    return aclCreateTensor((int64_t[]){rows, SIDE}, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0,
                           memory + (size_t)place * MATRIX_BYTES);
}

static void matmul(const Operands *x)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclTensor *weight = matrix(2, SIDE);
    require(aclnnMatmulGetWorkspaceSize(x->a, weight, x->out, 0, &size, &executor));
    require(aclnnMatmul(memory, size, executor, stream) | aclDestroyTensor(weight));
}

static double heap_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double bytes_per_launch(void (*launch)(const Operands *), int shapes)
{
    aclmdlRI graph = NULL;
    const double before = heap_bytes();
    require(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < LAUNCHES; i++) {
        const int64_t rows = 2 + i % shapes;
        const Operands x = {matrix(1, rows), matrix(2, rows), matrix(3, rows)};
        launch(&x);
        require(aclDestroyTensor(x.a) | aclDestroyTensor(x.b) | aclDestroyTensor(x.out));
    }
    require(aclmdlRICaptureEnd(stream, &graph));
    const double kept = heap_bytes() - before;
    require(aclmdlRIDestroy(graph));
    return kept / LAUNCHES;
}

static bool is_small(const char *name, void (*launch)(const Operands *))
{
    const double repeated = bytes_per_launch(launch, 10);
    const double distinct = bytes_per_launch(launch, LAUNCHES);
    printf("| %s | %.2f | %.2f |\n", name, repeated / 1024, distinct / 1024);
    return repeated <= LIMIT;
}

int main(void)
{
    require(aclrtSetDevice(0) | aclrtCreateStream(&stream));
    require(aclrtMalloc((void **)&memory, (size_t)4 * MATRIX_BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    puts("| Operator | KiB, 10 shapes in turn | KiB, no shape twice |\n|---|--:|--:|");
    bool fits = is_small("Neg", neg);
    fits &= is_small("Add", add);
    fits &= is_small("Matmul", matmul);
    require(aclrtFree(memory) | aclrtDestroyStream(stream));
    return fits ? 0 : 1;
}
