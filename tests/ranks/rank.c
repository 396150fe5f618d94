/* One rank of a test. Usage: rank SCENARIO RANK SIZE FOLDER
 *
 * Root infos travel as files of the folder. A call that fails prints its reason, and the rank exits
 * with 3 at once, as a careless program would. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../c/support.h"
#include "hccl/hccl.h"

#define MUST(call) ((call) == 0 ? (void)0 : give_up())
#define SCENARIO(name) void scenario_##name(void)
#define FP32 HCCL_DATA_TYPE_FP32
#define SUM HCCL_REDUCE_SUM

enum { LONG = 700001, ROOM = 3 << 20 }; /* more than a window of pieces, and no multiple of any */

static uint32_t rank, size;
static const char *folder;
static aclrtStream stream, other_stream;
static HcclComm comm;
static float *data;

static void say(const char *text)
{
    puts(text);
    fflush(stdout);
}

static void give_up(void)
{
    say(aclGetRecentErrMsg());
    _exit(3);
}

static HcclRootInfo root_info(const char *name)
{
    char path[512], draft[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    snprintf(draft, sizeof draft, "%s/draft", folder);
    HcclRootInfo info;
    FILE *file = NULL;
    if (rank == 0) {
        MUST(HcclGetRootInfo(&info));
        CHECK((file = fopen(draft, "w")) && fwrite(&info, sizeof info, 1, file) && !fclose(file));
        CHECK_OK(rename(draft, path));
    }
    while (!(file = fopen(path, "r")))
        usleep(2000);
    CHECK(fread(&info, sizeof info, 1, file) && !fclose(file));
    return info;
}

static HcclComm join(const char *name, uint32_t count, uint32_t as)
{
    const HcclRootInfo info = root_info(name);
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    strcpy(config.hcclCommName, name);
    HcclComm joined = NULL;
    MUST(HcclCommInitRootInfoConfig(count, &info, as, &config, &joined));
    return joined;
}

static void finish(void)
{
    MUST(aclrtSynchronizeDevice());
}

static void sum_on(HcclComm group, aclrtStream on)
{
    float *own = data + 4 * (group != comm);
    MUST(HcclAllReduce(own, own, 4, FP32, SUM, group, on));
}

/* Rank r holds r + i % 100 at i. */
static void fill(size_t count)
{
    static float host[ROOM];
    for (size_t i = 0; i < count; i++)
        host[i] = (float)(rank + i % 100);
    MUST(aclrtMemcpy(data, count * 4, host, count * 4, ACL_MEMCPY_HOST_TO_DEVICE));
}

static void expect(size_t at, size_t count, size_t first, size_t factor, size_t addend)
{
    static float host[ROOM];
    finish();
    download(host, data + at, count * 4);
    for (size_t i = 0; i < count; i++)
        CHECK(host[i] == (float)((first + i) % 100 * factor + addend));
}

SCENARIO(values)
{
    const size_t total = size * (size - 1) / 2;
    const size_t part = LONG / size;
    for (size_t count = 1; count <= LONG; count += LONG - 1) {
        fill(count);
        MUST(HcclAllReduce(data, data, count, FP32, SUM, comm, stream));
        expect(0, count, 0, size, total);
    }
    fill(LONG);
    MUST(HcclReduceScatter(data, data + LONG, part, FP32, SUM, comm, stream));
    expect(LONG, part, rank * part, size, total);
    MUST(HcclAllGather(data, data + LONG, part, FP32, comm, stream));
    for (size_t peer = 0; peer < size; peer++)
        expect(LONG + peer * part, part, 0, 1, peer);
    MUST(HcclGroupStart());
    MUST(HcclSend(data, LONG, FP32, (rank + 1) % size, comm, stream));
    MUST(HcclRecv(data + LONG, LONG, FP32, (rank + size - 1) % size, comm, stream));
    MUST(HcclGroupEnd());
    expect(LONG, LONG, 0, 1, (rank + size - 1) % size);
}

SCENARIO(exit_after_a_collective)
{
    sum_on(comm, stream);
    finish();
    _exit(0);
}

SCENARIO(exit_after_a_transfer)
{
    MUST((rank == 0 ? HcclSend : HcclRecv)(data, 4, FP32, 1 - rank, comm, stream));
    finish();
    _exit(0);
}

SCENARIO(opposite_order_on_two_streams)
{
    const HcclComm groups[] = {comm, join("second", size, rank)};
    sum_on(groups[rank % 2], stream);
    sum_on(groups[1 - rank % 2], other_stream);
    finish();
    MUST(HcclCommDestroy(groups[1]));
}

/* Rank 1 waits for the slow rank 2, and rank 0 for rank 1: a chain, and no circle. */
SCENARIO(slow_rank)
{
    if (rank == 2)
        sleep(5);
    if (rank < 2)
        MUST(HcclRecv(data, 4, FP32, rank + 1, comm, stream));
    if (rank > 0)
        MUST(HcclSend(data, 4, FP32, rank - 1, comm, stream));
    sum_on(comm, stream);
}

static void *call_late(void *second)
{
    MUST(aclrtSetDevice((int32_t)rank));
    aclrtStream own = NULL;
    MUST(aclrtCreateStream(&own));
    for (int round = 0; round < 2; round++) {
        sleep(5 * round);
        sum_on(second, own);
        MUST(aclrtSynchronizeStream(own));
    }
    MUST(aclrtDestroyStream(own));
    return NULL;
}

/* It looks like a circle, but another thread of rank 0 will break it. */
SCENARIO(slow_thread)
{
    const HcclComm second = join("second", size, rank);
    pthread_t thread;
    if (rank == 0)
        CHECK_OK(pthread_create(&thread, NULL, call_late, second));
    for (int round = 0; rank == 1 && round < 2; round++)
        sum_on(second, stream);
    sum_on(comm, stream);
    MUST(aclrtSynchronizeStream(stream));
    if (rank == 0)
        CHECK_OK(pthread_join(thread, NULL));
    MUST(HcclCommDestroy(second));
}

/* In these, the last rank differs. */
#define ODD (rank == size - 1)

SCENARIO(count)
{
    MUST(HcclAllReduce(data, data, ODD ? 5 : 4, FP32, SUM, comm, stream));
}

SCENARIO(dtype)
{
    MUST(HcclAllGather(data, data + 4, 4, ODD ? HCCL_DATA_TYPE_INT32 : FP32, comm, stream));
}

SCENARIO(operation)
{
    MUST(HcclAllReduce(data, data, 4, FP32, ODD ? HCCL_REDUCE_MAX : SUM, comm, stream));
}

SCENARIO(root)
{
    MUST(HcclBroadcast(data, 4, FP32, ODD, comm, stream));
}

SCENARIO(collective)
{
    ODD ? MUST(HcclBarrier(comm, stream)) : sum_on(comm, stream);
}

SCENARIO(uneven)
{
    const uint64_t offsets[] = {0, 8, 16};
    MUST(HcclAlltoAllV(data, (uint64_t[]){ODD ? 3 : 2, 2, 2}, offsets, FP32, data + 24,
                       (uint64_t[]){2, 2, 2}, offsets, FP32, comm, stream));
    MUST(HcclBarrier(comm, stream));
}

SCENARIO(send_against_collective)
{
    ODD ? MUST(HcclSend(data, 4, FP32, 0, comm, stream)) : sum_on(comm, stream);
}

SCENARIO(never_calls)
{
    if (ODD)
        sleep(3);
    sum_on(comm, stream);
}

SCENARIO(send_to_one_that_left)
{
    if (!ODD)
        MUST(HcclSend(data, 4, FP32, size - 1, comm, stream));
}

SCENARIO(all_send)
{
    MUST(HcclSend(data, 4, FP32, (rank + 1) % size, comm, stream));
    MUST(HcclRecv(data, 4, FP32, (rank + size - 1) % size, comm, stream));
}

SCENARIO(opposite_order_on_one_stream)
{
    const HcclComm groups[] = {comm, join("second", size, rank)};
    sum_on(groups[ODD], stream);
    sum_on(groups[!ODD], stream);
    for (aclrtStreamStatus status = 0; status != ACL_STREAM_STATUS_COMPLETE; usleep(20000))
        MUST(aclrtStreamQuery(stream, &status));
}

SCENARIO(opposite_order_with_waits)
{
    const HcclComm groups[] = {comm, join("second", size, rank)};
    sum_on(groups[ODD], stream);
    finish();
}

SCENARIO(joins_a_group_that_others_skip)
{
    rank == 0 ? (void)join("second", 2, 0) : sum_on(comm, stream);
}

SCENARIO(sizes_differ)
{
    join("second", size + ODD, rank);
}

SCENARIO(same_rank_twice)
{
    join("second", size, rank - ODD);
}

SCENARIO(never_joins)
{
    ODD ? (void)sleep(3) : (void)join("second", size, rank);
    sum_on(comm, stream);
}

SCENARIO(sum)
{
    sum_on(comm, stream);
}

SCENARIO(sum_when_told)
{
    say("ready");
    getchar();
    sum_on(comm, stream);
}

SCENARIO(until_killed)
{
    say("ready");
    for (size_t round = 0;; round++) {
        MUST(HcclAllReduce(data, data, round % 3 ? 4 : LONG, FP32, SUM, comm, stream));
        MUST(HcclGroupStart());
        MUST(HcclSend(data, 100, FP32, (rank + 1) % size, comm, stream));
        MUST(HcclRecv(data + 100, 100, FP32, (rank + size - 1) % size, comm, stream));
        MUST(HcclGroupEnd());
        finish();
    }
}

/* The child stays until its input ends. */
SCENARIO(dies_and_leaves_a_child)
{
    if (ODD && fork() == 0) {
        sum_on(comm, stream);
        CHECK(aclrtSynchronizeStream(stream) && strstr(aclGetRecentErrMsg(), "was forked"));
        say("refused");
        getchar();
    }
    ODD ? _exit(0) : sum_on(comm, stream);
}

SCENARIO(few_files)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){24, 24});
    join("second", size, rank);
}

int main(int count, char **words)
{
    CHECK(count == 5);
    char name[100];
    snprintf(name, sizeof name, "scenario_%s", words[1]);
    void (*scenario)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, name);
    rank = (uint32_t)atoi(words[2]);
    size = (uint32_t)atoi(words[3]);
    folder = words[4];
    MUST(aclrtSetDevice((int32_t)rank));
    MUST(aclrtCreateStream(&stream));
    MUST(aclrtCreateStream(&other_stream));
    MUST(aclrtMalloc((void **)&data, ROOM * sizeof *data, ACL_MEM_MALLOC_HUGE_FIRST));
    fill(1000);
    comm = join("world", size, rank);
    scenario();
    finish();
    MUST(HcclCommDestroy(comm));
    MUST(aclrtFree(data));
    MUST(aclrtDestroyStream(stream));
    MUST(aclrtDestroyStream(other_stream));
    return 0;
}
