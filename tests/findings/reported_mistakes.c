/* Usage: reported_mistakes NAME faulty|right. Mistakes from device reports, and defects of
 * llama.cpp's backend. It prints the rule that caught the mistake, or nothing. */
#include <dlfcn.h>
#include <pthread.h>

#include "../c/support.h"
#include "aclnnop/aclnn_add_rms_norm.h"
#include "aclnnop/aclnn_constant_pad_nd.h"
#include "aclnnop/aclnn_group_norm.h"
#include "aclnnop/aclnn_index_copy.h"
#include "aclnnop/aclnn_repeat.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"

#define DIMS(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define RUN(name, ...)                                                                             \
    do {                                                                                           \
        uint64_t size = 0;                                                                         \
        aclOpExecutor *executor = NULL;                                                            \
        if (aclnn##name##GetWorkspaceSize(__VA_ARGS__, &size, &executor) == 0)                     \
            aclnn##name(zeros(size), size, executor, stream);                                      \
    } while (0)

static aclrtStream stream;

static char *zeros(size_t size)
{
    void *memory = NULL;
    CHECK_OK(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK_OK(aclrtMemset(memory, size, 0, size));
    return memory;
}

/* As llama.cpp does, it declares the span of the view as its storage. */
static aclTensor *strided(void *data, aclDataType dtype, const int64_t *strides,
                          const int64_t *dims, size_t rank)
{
    int64_t span = 1;
    for (size_t i = 0; i < rank; i++)
        span = strides ? span + (dims[i] - 1) * strides[i] : span * dims[i];
    return aclCreateTensor(dims, rank, dtype, strides, 0, ACL_FORMAT_ND, &span, 1, data);
}

static aclTensor *at(void *data, const int64_t *dims, size_t rank)
{
    return strided(data, ACL_FLOAT, NULL, dims, rank);
}

static aclTensor *fresh(const int64_t *dims, size_t rank)
{
    return at(zeros(4096), dims, rank);
}

static void *allocate(void *sets_device)
{
    if (sets_device)
        aclrtSetDevice(0);
    aclrtMalloc(&(void *){NULL}, 8, ACL_MEM_MALLOC_HUGE_FIRST);
    printf("%s", aclshimGetRecentRule());
    return NULL;
}

void allocation_on_a_new_thread(bool faulty)
{
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, faulty ? NULL : &thread);
    pthread_join(thread, NULL);
}

void copy_on_another_devices_stream(bool faulty)
{
    aclrtSetDevice(faulty);
    aclrtMemcpyAsync(zeros(8), 8, zeros(8), 8, ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
}

void blocking_copy_in_a_capture(bool faulty)
{
    char *memory = zeros(72);
    const char values[72] = {0};
    aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    if (faulty)
        aclrtMemcpy(memory, 72, values, 72, ACL_MEMCPY_HOST_TO_DEVICE);
    else
        aclrtMemcpyAsync(memory, 72, values, 72, ACL_MEMCPY_HOST_TO_DEVICE, stream);
    aclmdlRICaptureEnd(stream, &(aclmdlRI){NULL});
}

void side_stream_never_joined(bool faulty)
{
    char *memory = zeros(8);
    aclrtStream side = NULL;
    aclrtEvent event = NULL;
    CHECK_OK(aclrtCreateStream(&side) | aclrtCreateEvent(&event));
    aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    aclrtRecordEvent(event, stream);
    aclrtStreamWaitEvent(side, event);
    aclrtMemsetAsync(memory, 8, 0, 8, side);
    aclrtRecordEvent(event, side);
    if (!faulty)
        aclrtStreamWaitEvent(stream, event);
    aclmdlRICaptureEnd(stream, &(aclmdlRI){NULL});
}

void rotation_in_place_on_a_strided_view(bool faulty)
{
    const int64_t strides[] = {512, 256, 128, 1};
    char *memory = zeros(4096);
    RUN(RotaryPositionEmbedding, strided(memory, ACL_FLOAT, strides, DIMS(1, 2, 2, 64)),
        fresh(DIMS(1, 2, 1, 64)), fresh(DIMS(1, 2, 1, 64)), 0,
        strided(faulty ? memory : zeros(4096), ACL_FLOAT, strides, DIMS(1, 2, 2, 64)));
}

void cache_not_grown_with_its_width(bool faulty)
{
    RUN(Repeat, fresh(DIMS(4, 32)), aclCreateIntArray(DIMS(1, 2)),
        at(zeros(sizeof(float[4][32]) * (faulty ? 1 : 2)), DIMS(4, 64)));
}

void temporary_too_small_inside_a_pool(bool faulty)
{
    char *pool = zeros(4096);
    char *temporary = pool;
    char *next = pool + (faulty ? sizeof(float[4][4]) : sizeof(float[6][6]));
    RUN(ConstantPadNd, fresh(DIMS(4, 4)), aclCreateIntArray(DIMS(1, 1, 1, 1)),
        aclCreateScalar(&(float){0}, ACL_FLOAT), at(temporary, DIMS(6, 6)));
    RUN(Repeat, at(next, DIMS(4)), aclCreateIntArray(DIMS(2)), fresh(DIMS(8)));
}

void statistics_sized_in_elements(bool faulty)
{
    char *statistics = zeros(4096);
    RUN(GroupNorm, fresh(DIMS(2, 4, 8)), NULL, NULL, 2, 4, 8, 2, 1e-5, fresh(DIMS(2, 4, 8)),
        at(statistics, DIMS(2, 2)), at(statistics + 4 * (faulty ? 1 : sizeof(float)), DIMS(2, 2)));
}

void stride_read_past_its_array(bool faulty)
{
    const int64_t strides[] = {faulty ? 20000000000000 : 1, 1};
    RUN(AddRmsNorm, fresh(DIMS(2, 8)), fresh(DIMS(2, 8)), fresh(DIMS(8)), 1e-5, fresh(DIMS(2, 8)),
        strided(zeros(8), ACL_FLOAT, strides, DIMS(2, 1)), fresh(DIMS(2, 8)));
}

void halves_labelled_as_floats(bool faulty)
{
    const int64_t strides[] = {faulty ? 4 : 8, faulty ? 0 : 1}; /* in bytes, divided by 4 */
    const aclDataType dtype = faulty ? ACL_FLOAT : ACL_FLOAT16;
    RUN(InplaceIndexCopy, strided(zeros(4096), dtype, NULL, DIMS(4, 8)), 0,
        strided(upload((int64_t[]){0, 1}, 16), ACL_INT64, NULL, DIMS(2)),
        strided(zeros(sizeof(aclFloat16[2][8])), dtype, strides, DIMS(2, 8)));
}

int main(int count, char **words)
{
    void (*run)(bool) = count == 3 ? (void (*)(bool))dlsym(RTLD_DEFAULT, words[1]) : NULL;
    CHECK(run && aclrtSetDevice(0) == 0 && aclrtCreateStream(&stream) == 0);
    run(strcmp(words[2], "faulty") == 0);
    aclrtSynchronizeStream(stream);
    printf("%s", aclshimGetFinding(0) ? aclshimGetFinding(0)->rule : aclshimGetRecentRule());
    return 0;
}
