/* Functions that must exist for torch_npu to load. They read no argument, so none is declared. */
#include "compat/entry.h"

static aclError refuse(const char *feature)
{
    return shim_fail(RULE_FUNCTION_UNSUPPORTED, "aclnn-py does not support %s.", feature);
}

#define UNSUPPORTED(name, feature)                                                                 \
    EXPORTED aclError name(void)                                                                   \
    {                                                                                              \
        API_CALL;                                                                                  \
        return refuse(feature);                                                                    \
    }

UNSUPPORTED(MsprofRegisterCallback, "profiling")
UNSUPPORTED(MsprofReportAdditionalInfo, "profiling")
UNSUPPORTED(MsprofReportApi, "profiling")
UNSUPPORTED(MsprofReportCompactInfo, "profiling")
UNSUPPORTED(aclmdlInitDump, "dumps")
UNSUPPORTED(aclmdlSetDump, "dumps")
UNSUPPORTED(aclmdlFinalizeDump, "dumps")
UNSUPPORTED(aclrtBinaryGetFunction, "custom kernels")
UNSUPPORTED(aclrtBinaryLoadFromData, "custom kernels")
UNSUPPORTED(aclrtGetFunctionAddr, "custom kernels")
UNSUPPORTED(rtDevBinaryRegister, "custom kernels")
UNSUPPORTED(rtFunctionRegister, "custom kernels")
UNSUPPORTED(rtGetC2cCtrlAddr, "custom kernels")
UNSUPPORTED(rtKernelLaunch, "custom kernels")
UNSUPPORTED(aclrtDeviceGetBareTgid, "memory that processes share")

/* These two return a number, and have no status to fail with. */
EXPORTED uint64_t MsprofGetHashId(void)
{
    API_CALL;
    refuse("profiling");
    return 0;
}

EXPORTED uint64_t MsprofSysCycleTime(void)
{
    API_CALL;
    refuse("profiling");
    return 0;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

aclError api_aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle,
                                             aclrtMemHandleType handleType, uint64_t flags,
                                             uint64_t *shareableHandle)
{
    return refuse("memory that processes share");
}

aclError api_aclrtMemImportFromShareableHandle(uint64_t shareableHandle, int32_t deviceId,
                                               aclrtDrvMemHandle *handle)
{
    return refuse("memory that processes share");
}

aclError api_aclrtMemSetPidToShareableHandle(uint64_t shareableHandle, int32_t *pid, size_t pidNum)
{
    return refuse("memory that processes share");
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
