/* Usage: awkward_host CASE. Each is a legal thing to do, after which the program must go on. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "../c/support.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_mv.h"

enum { SIDE = 512, COUNT = SIDE * SIDE, SMALL_STACK = 128 << 10 };

static aclrtStream stream;

static aclTensor *square(void *data, aclDataType dtype, bool is_transposed)
{
    const int64_t strides[] = {is_transposed ? 1 : SIDE, is_transposed ? SIDE : 1};
    return aclCreateTensor((int64_t[]){SIDE, SIDE}, 2, dtype, strides, 0, ACL_FORMAT_ND, NULL, 0,
                           data);
}

static void add_transposed(void)
{
    static aclFloat16 halves[COUNT];
    static float floats[COUNT];
    CHECK_OK(aclrtSetDevice(0));
    for (int i = 0; i < COUNT; i++) {
        halves[i] = aclFloatToFloat16((float)(i % SIDE));
        floats[i] = 0.5F;
    }
    void *sums = upload(floats, sizeof floats);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnAddGetWorkspaceSize(square(upload(halves, sizeof halves), ACL_FLOAT16, true),
                                      square(upload(floats, sizeof floats), ACL_FLOAT, false),
                                      aclCreateScalar(&(float){1}, ACL_FLOAT),
                                      square(sums, ACL_FLOAT, false), &size, &executor));
    CHECK_OK(aclnnAdd(NULL, size, executor, stream));
    CHECK_OK(aclrtSynchronizeStream(stream));
    download(floats, sums, sizeof floats);
    for (int i = 0; i < COUNT; i++)
        CHECK(floats[i] == (float)(i / SIDE) + 0.5F);
}

static void *add_on_a_thread(void *unused)
{
    add_transposed();
    return unused;
}

static void small_stack(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    CHECK_OK(pthread_create(&thread, &attributes, add_on_a_thread, NULL));
    CHECK_OK(pthread_join(thread, NULL));
}

static void coroutine(void)
{
    static char memory[4 * SMALL_STACK]; /* what lies below its stack must stay as it is */
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = memory + 3 * SMALL_STACK, .ss_size = SMALL_STACK};
    callee.uc_link = &caller;
    makecontext(&callee, add_transposed, 0);
    swapcontext(&caller, &callee);
    for (int i = 0; i < 3 * SMALL_STACK; i++)
        CHECK(memory[i] == 0);
}

static void destroys_twice(void)
{
    aclDataBuffer *buffer = aclCreateDataBuffer(NULL, 0);
    CHECK_OK(aclDestroyDataBuffer(buffer));
    CHECK_FAILS(aclDestroyDataBuffer(buffer), 161002, "double-destroy");
    CHECK(aclDestroyDataBuffer((aclDataBuffer *)&buffer) != 0);
}

static const aclrtPhysicalMemProp ON_DEVICE = {.location.type = ACL_MEM_LOCATION_TYPE_DEVICE};

static void file_size_limit(void)
{
    CHECK_OK(aclshimSetSetting("trace", "trace.jsonl"));
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){512, 512}));
    add_transposed();
    aclrtDrvMemHandle piece = NULL;
    CHECK_FAILS(aclrtMallocPhysical(&piece, 1 << 21, &ON_DEVICE, 0), 207001, "host-memory");
}

static void closed_pipe(void)
{
    int ends[2];
    char path[32];
    CHECK_OK(pipe(ends));
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    CHECK_OK(aclshimSetSetting("trace", path));
    close(ends[0]);
    add_transposed();
}

static void daemon_closes_all(void)
{
    aclrtDrvMemHandle pieces[2];
    CHECK_OK(aclshimSetSetting("findings", "findings.jsonl"));
    CHECK_OK(aclshimSetSetting("trace", "trace.jsonl"));
    CHECK_OK(aclrtMallocPhysical(&pieces[0], 1 << 21, &ON_DEVICE, 0));
    CHECK_OK(close_range(3, ~0U, 0));
    for (int i = 0; i < 8; i++)
        CHECK(write(open("data", O_RDWR | O_CREAT | O_APPEND, 0600), "mine", 4) == 4);
    CHECK_OK(chdir("/"));
    CHECK_OK(aclrtMallocPhysical(&pieces[1], 1 << 21, &ON_DEVICE, 0));
    CHECK_OK(aclrtFreePhysical(pieces[0]));
    CHECK_FAILS(aclrtFree(pieces), 107000, "free-invalid");
}

static void *synchronise(void *unused)
{
    CHECK_OK(aclrtSetDevice(0));
    aclrtSynchronizeStream(stream);
    return unused;
}

static void *serve_callbacks(void *unused)
{
    aclrtProcessReport(-1);
    return unused;
}

static void sleep_for_ever(void *unused)
{
    (void)unused;
    pause();
}

static void *launch_sleeper(void *unused)
{
    CHECK_OK(aclrtSetDevice(0));
    aclrtLaunchHostFunc(stream, sleep_for_ever, NULL);
    return unused;
}

static void cancel(void *(*body)(void *))
{
    pthread_t thread;
    void *result = NULL;
    CHECK_OK(pthread_create(&thread, NULL, body, NULL));
    CHECK_OK(pthread_cancel(thread));
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void cancelled_threads(void)
{
    aclrtEvent never = NULL;
    CHECK_OK(aclshimSetSetting("trace", "trace.jsonl")); /* a write can be cancelled too */
    CHECK_OK(aclrtCreateEvent(&never));
    CHECK_OK(aclrtStreamWaitEvent(stream, never));
    cancel(synchronise);
    cancel(serve_callbacks);
    CHECK_OK(aclrtRecordEvent(never, NULL));
    cancel(launch_sleeper);
    add_transposed();
}

static void *plan_with_openblas(void *unused)
{
    aclTensor *vector = vector_over(NULL, SIDE, ACL_DOUBLE);
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnMvGetWorkspaceSize(square(NULL, ACL_DOUBLE, false), vector, vector, 0,
                                     &(uint64_t){0}, &executor));
    return unused;
}

static pthread_t planner;

/* The plugin's constructor calls this with the loader's lock held, which the planner then needs. */
void in_a_constructor(void)
{
    CHECK_OK(pthread_create(&planner, NULL, plan_with_openblas, NULL));
    usleep(300000);
    plan_with_openblas(NULL);
}

static void loads_a_plugin(void)
{
    CHECK(dlopen("./plugin.so", RTLD_NOW));
    CHECK_OK(pthread_join(planner, NULL));
}

#define CASE(name)                                                                                 \
    if (strcmp(words[1], #name) == 0)                                                              \
    return name(), 0

int main(int count, char **words)
{
    CHECK(count == 2);
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclrtCreateStream(&stream));
    CASE(small_stack);
    CASE(coroutine);
    CASE(destroys_twice);
    CASE(file_size_limit);
    CASE(closed_pipe);
    CASE(daemon_closes_all);
    CASE(cancelled_threads);
    CASE(loads_a_plugin);
    return 2;
}
