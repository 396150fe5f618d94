/* The cost of the checks, and whether time and memory stay flat over a long run.
 *
 *   aclnn run --threads 1 benchmarks/checks.c cost
 *   aclnn run --threads 1 [--strict] benchmarks/checks.c endurance
 *
 * `repeat WORK CALLS` makes one kind of call and nothing else, for counting instructions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "acl/acl.h"
#include "aclnn_shim/shim.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cast.h"
#include "support.h"

enum { ELEMENTS = 1 << 16, ROUNDS = 200, CALLS = 50, BLOCKS = 100000, LAUNCHES = 1000000 };

typedef struct {
    const char *name;
    aclDataType out_dtype; /* a cast if it is not ACL_FLOAT, or else an addition */
    int64_t elements;
    int64_t stride;
} Work;

static const Work WORKS[] = {{"add", ACL_FLOAT, ELEMENTS, 1},
                             {"cast", ACL_FLOAT16, ELEMENTS, 1},
                             {"add-strided", ACL_FLOAT, ELEMENTS, 2},
                             {"add-8", ACL_FLOAT, 8, 1}};
static const char *const LEVELS[] = {"off", "warn", "strict"};
static aclrtStream stream;
static aclScalar *one;
static void *workspace;

static void *allocate(size_t size, size_t cleared)
{
    void *memory = NULL;
    require(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    require(aclrtMemset(memory, size, 0, cleared));
    return memory;
}

static aclTensor *describe(const Work *work, void *data, aclDataType dtype)
{
    return aclCreateTensor(&work->elements, 1, dtype, &work->stride, 0, ACL_FORMAT_ND,
                           &(int64_t){work->elements * work->stride}, 1, data);
}

static void launch(const Work *work, aclTensor *x, aclTensor *y, aclTensor *out)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    const bool adds = work->out_dtype == ACL_FLOAT;
    require(adds ? aclnnAddGetWorkspaceSize(x, y, one, out, &size, &executor)
                 : aclnnCastGetWorkspaceSize(x, work->out_dtype, out, &size, &executor));
    require((adds ? aclnnAdd : aclnnCast)(workspace, size, executor, stream));
}

/* Seconds for both phases and a synchronise. The output starts unwritten, under this level. */
static double time_calls(const Work *work, int calls)
{
    const size_t size = (size_t)(work->elements * work->stride) * sizeof(float);
    void *memory[] = {allocate(size, size), allocate(size, size), allocate(size, 0)};
    aclTensor *x = describe(work, memory[0], ACL_FLOAT);
    aclTensor *y = describe(work, memory[1], ACL_FLOAT);
    aclTensor *out = describe(work, memory[2], work->out_dtype);
    launch(work, x, y, out); /* touches its pages */
    const double start = seconds();
    for (int call = 0; call < calls; call++) {
        launch(work, x, y, out);
        require(aclrtSynchronizeStream(stream));
    }
    const double time = (seconds() - start) / calls;
    require(aclDestroyTensor(x) | aclDestroyTensor(y) | aclDestroyTensor(out));
    require(aclrtFree(memory[0]) | aclrtFree(memory[1]) | aclrtFree(memory[2]));
    return time;
}

/* The levels take turns, so that the machine's drift reaches all alike. */
static void cost(void)
{
    puts("| Work | off, us | warn / off | strict / off |\n|---|---|---|---|");
    for (const Work *work = WORKS; work < WORKS + sizeof WORKS / sizeof *WORKS; work++) {
        double best[] = {1, 1, 1};
        for (int lap = 0; lap < 3 * ROUNDS; lap++) {
            require(aclshimSetSetting("checks", LEVELS[lap % 3]));
            const double time = time_calls(work, CALLS);
            best[lap % 3] = time < best[lap % 3] ? time : best[lap % 3];
        }
        printf("| %s | %.2f | %.3f | %.3f |\n", work->name, best[0] * 1e6, best[1] / best[0],
               best[2] / best[0]);
    }
}

static double resident_mib(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    require(!file || !fgets(line, sizeof line, file) || fclose(file));
    return strtod(strchr(line, ' '), NULL) * (double)sysconf(_SC_PAGESIZE) / (1 << 20);
}

/* The worst case for the history: the stream is never synchronised, and no access repeats soon. */
static void endurance(void)
{
    static void *blocks[BLOCKS];
    const Work *work = &WORKS[3];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = allocate(32, 32);
    puts("| Launches | us a launch | resident MiB |\n|---|---|---|");
    double start = seconds();
    for (int64_t done = 1; done <= LAUNCHES; done++) {
        aclTensor *x = describe(work, blocks[done * 7919 % BLOCKS], ACL_FLOAT);
        aclTensor *out = describe(work, blocks[done % BLOCKS], ACL_FLOAT);
        launch(work, x, x, out);
        require(aclDestroyTensor(x) | aclDestroyTensor(out));
        if (done % (LAUNCHES / 5) == 0) {
            printf("| %lld | %.2f | %.1f |\n", (long long)done,
                   (seconds() - start) * 5 / LAUNCHES * 1e6, resident_mib());
            start = seconds();
        }
    }
    for (int i = 0; i < BLOCKS; i++)
        require(aclrtFree(blocks[i]));
}

static bool run(int count, char **words)
{
    if (count == 2 && strcmp(words[1], "cost") == 0) {
        cost();
        return true;
    }
    if (count == 2 && strcmp(words[1], "endurance") == 0) {
        endurance();
        return true;
    }
    for (const Work *work = WORKS; work < WORKS + sizeof WORKS / sizeof *WORKS; work++) {
        if (count == 4 && strcmp(words[1], "repeat") == 0 && strcmp(words[2], work->name) == 0) {
            time_calls(work, (int)strtol(words[3], NULL, 10));
            return true;
        }
    }
    return false;
}

int main(int count, char **words)
{
    require(aclrtSetDevice(0));
    require(aclrtCreateStream(&stream));
    one = aclCreateScalar(&(float){1}, ACL_FLOAT);
    workspace = allocate(4096, 0);
    const bool understood = run(count, words);
    if (!understood)
        (void)fputs("Usage: checks cost | endurance | repeat WORK CALLS\n", stderr);
    require(aclDestroyScalar(one) | aclrtFree(workspace) | aclrtDestroyStream(stream));
    return understood && aclshimGetFindingCount() == 0 ? 0 : 1;
}
