/* The version of the toolkit that we stand in for. From this one on, torch_npu gives clamp and the
 * norms the dtypes that PyTorch does. */
#include <stdio.h>
#include <strings.h>

#include "api_ascendcl.h"
#include "runtime/call.h"

enum { MAJOR = 9, MINOR = 1, PATCH = 0 };

/* Those of aclCANNPackageName, and then those that torch_npu asks for by name. */
static const char *const PACKAGES[] = {"CANN",
                                       "runtime",
                                       "compiler",
                                       "hccl",
                                       "toolkit",
                                       "opp",
                                       "opp_kernel",
                                       "driver",
                                       "acl_extend",
                                       "aoe",
                                       "asc-devkit",
                                       "ascendnpu-ir",
                                       "asc-tools",
                                       "bisheng-compiler",
                                       "dflow-executor",
                                       "dvpp",
                                       "ge-compiler",
                                       "ge-executor",
                                       "graph_autofusion",
                                       "hcomm",
                                       "hixl",
                                       "metadef",
                                       "ncs",
                                       "oam_tools",
                                       "opbase",
                                       "ops_cv",
                                       "ops_legacy",
                                       "ops_math",
                                       "ops_nn",
                                       "ops_transformer",
                                       "pto_isa",
                                       "pyACL",
                                       "tbe-tik",
                                       "test-ops"};

static aclError check_package(const char *pkgName)
{
    REQUIRE(pkgName, RULE_RUNTIME_ARGUMENT);
    for (size_t i = 0; i < sizeof PACKAGES / sizeof *PACKAGES; i++)
        if (strcasecmp(pkgName, PACKAGES[i]) == 0)
            return ACL_SUCCESS;
    return shim_fail(RULE_RUNTIME_ARGUMENT,
                     "pkgName is \"%.64s\", expected a package such as CANN, runtime or ops_nn.",
                     pkgName);
}

static void write_version(char *text)
{
    snprintf(text, ACL_PKG_VERSION_MAX_SIZE, "%d.%d.%d", MAJOR, MINOR, PATCH);
}

aclError api_aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion *version)
{
    REQUIRE(version, RULE_RUNTIME_ARGUMENT);
    if ((unsigned)name > ACL_PKG_NAME_DRIVER)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "name is %d, expected 0..%d.", (int)name,
                         ACL_PKG_NAME_DRIVER);
    *version = (aclCANNPackageVersion){.version = ""};
    write_version(version->version);
    snprintf(version->majorVersion, sizeof version->majorVersion, "%d", MAJOR);
    snprintf(version->minorVersion, sizeof version->minorVersion, "%d", MINOR);
    snprintf(version->releaseVersion, sizeof version->releaseVersion, "%d", PATCH);
    return ACL_SUCCESS;
}

aclError api_aclsysGetVersionStr(char *pkgName, char *versionStr)
{
    REQUIRE(versionStr, RULE_RUNTIME_ARGUMENT);
    TRY(check_package(pkgName));
    write_version(versionStr);
    return ACL_SUCCESS;
}

aclError api_aclsysGetVersionNum(char *pkgName, int32_t *versionNum)
{
    REQUIRE(versionNum, RULE_RUNTIME_ARGUMENT);
    TRY(check_package(pkgName));
    *versionNum = (MAJOR * 10000000) + (MINOR * 100000) + (PATCH * 1000);
    return ACL_SUCCESS;
}
