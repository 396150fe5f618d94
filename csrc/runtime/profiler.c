/* The ways into a device's profilers. Frameworks go on without one, so the user is told. */
#include "api_ascendcl.h"
#include "runtime/call.h"
#include "runtime/host_io.h"

static aclError refuse_profiling(void)
{
    static bool has_told;
    if (!has_told)
        print_notice("The profiler records nothing of the NPU here. `aclnn run --trace FILE` "
                     "records each call and operator, with its time on this CPU.\n");
    has_told = true;
    return shim_fail(RULE_FUNCTION_UNSUPPORTED, "aclnn-py has not built profiling.");
}

aclError api_aclprofInit(const char *profilerResultPath, size_t length)
{
    (void)profilerResultPath, (void)length;
    return refuse_profiling();
}

aclError api_msptiSubscribe(void *subscriber, void *callback, void *userdata)
{
    (void)subscriber, (void)callback, (void)userdata;
    return refuse_profiling();
}
