/* What the C tests share. A failed check ends the program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "aclnn_shim/shim.h"

#define CHECK(condition) check_at(__FILE__, __LINE__, #condition, (condition))
#define CHECK_OK(call) CHECK((call) == 0)
#define CHECK_FAILS(call, status, rule)                                                            \
    CHECK((call) == (status) && strcmp(aclshimGetRecentRule(), (rule)) == 0)

static inline void check_at(const char *file, int line, const char *text, bool holds)
{
    if (holds)
        return;
    const char *message = aclGetRecentErrMsg();
    (void)fprintf(stderr, "%s:%d: %s is false.\nLatest error: %s\n", file, line, text,
                  message ? message : "none");
    _Exit(1);
}

/* A tensor of rank 1 over `data`. */
static inline aclTensor *vector_over(void *data, int64_t length, aclDataType dtype)
{
    return aclCreateTensor(&length, 1, dtype, &(int64_t){1}, 0, ACL_FORMAT_ND, &length, 1, data);
}

static inline void *upload_as(aclrtMemMallocPolicy policy, const void *values, size_t size)
{
    void *memory = NULL;
    CHECK_OK(aclrtMalloc(&memory, size, policy));
    CHECK_OK(aclrtMemcpy(memory, size, values, size, ACL_MEMCPY_HOST_TO_DEVICE));
    return memory;
}

static inline void *upload(const void *values, size_t size)
{
    return upload_as(ACL_MEM_MALLOC_HUGE_FIRST, values, size);
}

/* For a test that looks at device memory without waiting, to see what has run so far. */
static inline void *upload_in_sight(const void *values, size_t size)
{
    return upload_as(ACLSHIM_MEM_MALLOC_OPEN_TO_HOST, values, size);
}

static inline void download(void *values, const void *memory, size_t size)
{
    CHECK_OK(aclrtMemcpy(values, size, memory, size, ACL_MEMCPY_DEVICE_TO_HOST));
}
