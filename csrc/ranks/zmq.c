/* Loads libzmq when the first rank needs it. The lock is not held across dlopen: a thread in a
 * library's constructor holds the loader's lock, and may be waiting for ours. */
#include "ranks/zmq.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>

#include "runtime/call.h"

Zmq zmq;

/* The wheel gives the file a hashed name, beside our package if both are in one site directory. */
static void *open_library(void)
{
    const char *given = getenv("ACLNN_SHIM_ZMQ");
    if (given && *given)
        return dlopen(given, RTLD_NOW | RTLD_LOCAL);
    Dl_info self = {0};
    dladdr(&zmq, &self);
    Text pattern = {""};
    text_add(&pattern, "%.*s../../../pyzmq.libs/libzmq-*",
             (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname);
    glob_t found = {0};
    const bool is_beside = glob(pattern.chars, 0, NULL, &found) == 0;
    void *library = dlopen(is_beside ? found.gl_pathv[0] : "libzmq.so.5", RTLD_NOW | RTLD_LOCAL);
    globfree(&found);
    return library;
}

static void *find(void *library, const char *name, bool *has_all)
{
    void *function = *has_all ? dlsym(library, name) : NULL; /* dlerror keeps the first failure */
    *has_all = function != NULL;
    return function;
}

int libzmq_load(void)
{
    if (zmq.ctx_new)
        return ACL_SUCCESS;
    shim_unlock();
    void *library = open_library();
    bool has_all = library != NULL;
    Zmq found;
#define FIND(Result, name, ...) found.name = find(library, "zmq_" #name, &has_all);
    ZMQ_FUNCTIONS(FIND)
    const char *why = has_all ? NULL : dlerror();
    shim_lock();
    if (!has_all)
        return shim_fail(RULE_HCCL_UNAVAILABLE,
                         "Ranks in several processes need libzmq, from the package pyzmq: %s.",
                         why ? why : "a function is missing");
    if (!zmq.ctx_new)
        zmq = found;
    return ACL_SUCCESS;
}
