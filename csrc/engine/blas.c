/* Loads OpenBLAS, and keeps it to one thread: its own split of the work would make the bytes of a
 * result depend on the thread count.
 *
 * No lock is held across dlopen or dlsym. A thread in a library's constructor holds the dynamic
 * loader's lock, and may plan too. So each thread that finds OpenBLAS missing opens it by itself.
 */
#include "engine/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/call.h"

/* Its loader and each running call take a buffer of 32 MiB from a table, which maps it at first
 * need. OpenBLAS exits if that fails, or if the table is full. */
enum { LIBRARY_AND_TWO_BUFFERS = 100 << 20, MAX_CALLS = 64 };

static Blas blas;
static sem_t buffers;
static atomic_bool is_ready; /* the two above are set */
static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int loads_under_way;
static atomic_int forks_under_way;
static bool is_half_loaded; /* in a child that was forked during a load */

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

static bool has_address_space(void)
{
    void *trial = mmap(NULL, LIBRARY_AND_TWO_BUFFERS, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, LIBRARY_AND_TWO_BUFFERS) == 0;
}

/* Only the first of several loads tries the address space: a later trial would take it from them.
 */
static bool begin_load(void)
{
    pthread_mutex_lock(&setup_lock);
    const bool may_load = is_ready || loads_under_way > 0 || has_address_space();
    loads_under_way += may_load;
    pthread_mutex_unlock(&setup_lock);
    return may_load;
}

static void *find(void *library, const char *name, bool *has_all)
{
    void *function = *has_all ? dlsym(library, name) : NULL; /* dlerror keeps the first failure */
    *has_all = function != NULL;
    return function;
}

static bool find_functions(void *library, Blas *found)
{
    bool has_all = true;
#define FIND(name) find(library, "scipy_" name, &has_all)
    *found = (Blas){.dgemm = FIND("cblas_dgemm"),
                    .zgemm = FIND("cblas_zgemm"),
                    .dtrsm = FIND("cblas_dtrsm"),
                    .ztrsm = FIND("cblas_ztrsm"),
                    .getrf = {FIND("dgetrf_"), FIND("zgetrf_")},
                    .getrs = {FIND("dgetrs_"), FIND("zgetrs_")},
                    .geqrf = {FIND("dgeqrf_"), FIND("zgeqrf_")},
                    .orgqr = {FIND("dorgqr_"), FIND("zungqr_")},
                    .geqrt = {FIND("dgeqrt_"), FIND("zgeqrt_")},
                    .gemqrt = {FIND("dgemqrt_"), FIND("zgemqrt_")},
                    .dgesdd = FIND("dgesdd_"),
                    .dgesvd = FIND("dgesvd_"),
                    .set_threads = FIND("openblas_set_num_threads")};
    return has_all;
}

/* Maps the first call's buffer now, with a call that needs little stack. Where address space is
 * rationed, another might fail, so calls then take turns. */
static void reserve_buffers(void)
{
    const int one = 1;
    blas.getrf[0](&one, &one, &(double){1}, &one, &(int){0}, &(int){0});
    struct rlimit space = {0};
    getrlimit(RLIMIT_AS, &space);
    sem_init(&buffers, 0, space.rlim_cur == RLIM_INFINITY ? MAX_CALLS : 1);
}

static bool load(void)
{
    const char *path = getenv("ACLNN_SHIM_BLAS");
    void *library = open_without_threads(path && *path ? path : "libscipy_openblas.so");
    Blas found;
    if (!library || !find_functions(library, &found))
        return false;
    pthread_mutex_lock(&setup_lock);
    if (!is_ready) {
        blas = found;
        blas.set_threads(1);
        reserve_buffers();
        is_ready = true;
    }
    pthread_mutex_unlock(&setup_lock);
    return true;
}

/* A fork and a load wait for each other, but not for ever: either may hold what the other needs. */
static void wait_for_none(const atomic_int *under_way)
{
    enum { NAPS = 2000, NAP_MICROSECONDS = 1000 };
    for (int i = 0; i < NAPS && *under_way > 0 && !is_ready; i++)
        usleep(NAP_MICROSECONDS);
}

aclnnStatus blas_prepare(void)
{
    if (is_ready)
        return ACLNN_SUCCESS;
    if (is_half_loaded)
        return shim_fail(RULE_BLAS_MISSING,
                         "This process was forked while another thread was loading OpenBLAS.");
    wait_for_none(&forks_under_way);
    if (!begin_load())
        return shim_fail(RULE_BLAS_MISSING,
                         "OpenBLAS needs 100 MiB of address space, and there is less.");
    const bool is_loaded = load();
    loads_under_way--;
    if (is_loaded)
        return ACLNN_SUCCESS;
    const char *why = dlerror();
    return shim_fail(RULE_BLAS_MISSING,
                     "This operator needs scipy-openblas32, which cannot be loaded: %s.",
                     why ? why : "a function is missing");
}

const Blas *blas_enter(void)
{
    while (sem_wait(&buffers) != 0) /* a signal cut it short */
        continue;
    return &blas;
}

void blas_leave(void)
{
    sem_post(&buffers);
}

/* The runtime makes a fork wait for kernels, so no buffer is in use. */
static void before_fork(void)
{
    forks_under_way++;
    wait_for_none(&loads_under_way);
}

static void after_fork_in_parent(void)
{
    forks_under_way--;
}

static void after_fork_in_child(void)
{
    is_half_loaded |= loads_under_way > 0;
    loads_under_way = 0;
    forks_under_way = 0;
    pthread_mutex_init(&setup_lock, NULL);
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
