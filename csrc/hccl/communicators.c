/* Making, asking about and destroying communicators. */
#include "api_hccl.h"
#include "ranks/collective.h"

static int check_size(const char *name, uint32_t size)
{
    if (size < 1 || size > MAX_RANKS)
        return shim_fail(RULE_HCCL_ARGUMENT, "%s is %u, expected 1 to %d.", name, size, MAX_RANKS);
    return HCCL_SUCCESS;
}

int api_HcclGetRootInfo(HcclRootInfo *rootInfo)
{
    REQUIRE(rootInfo, RULE_HCCL_NULL);
    return shim_rendezvous_open(rootInfo);
}

static int join(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank, const char *name,
                HcclComm *comm)
{
    REQUIRE(rootInfo, RULE_HCCL_NULL);
    REQUIRE(comm, RULE_HCCL_NULL);
    TRY(check_size("nRanks", nRanks));
    if (rank >= nRanks)
        return shim_fail(RULE_HCCL_ARGUMENT, "rank is %u, expected 0 to %u.", rank, nRanks - 1);
    return shim_communicator_join(rootInfo, (int)nRanks, (int)rank, name, comm);
}

int api_HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                             HcclComm *comm)
{
    return join(nRanks, rootInfo, rank, "", comm);
}

int api_HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                   const HcclCommConfig *config, HcclComm *comm)
{
    REQUIRE(config, RULE_HCCL_NULL);
    size_t size = 0;
    memcpy(&size, config, sizeof size);
    const bool has_name = size >= offsetof(HcclCommConfig, hcclUdi);
    return join(nRanks, rootInfo, rank, has_name ? config->hcclCommName : "", comm);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the vendor's signature */
int api_HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms)
{
    REQUIRE(devices, RULE_HCCL_NULL);
    REQUIRE(comms, RULE_HCCL_NULL);
    TRY(check_size("ndev", ndev));
    return shim_communicators_in_process((int)ndev, devices, comms);
}

int api_HcclCommDestroy(HcclComm comm)
{
    return shim_communicator_destroy(comm);
}

int api_HcclGetRankSize(HcclComm comm, uint32_t *rankSize)
{
    CommunicatorFacts facts;
    TRY(shim_communicator_facts(comm, &facts));
    REQUIRE(rankSize, RULE_HCCL_NULL);
    *rankSize = (uint32_t)facts.size;
    return HCCL_SUCCESS;
}

int api_HcclGetRankId(HcclComm comm, uint32_t *rank)
{
    CommunicatorFacts facts;
    TRY(shim_communicator_facts(comm, &facts));
    REQUIRE(rank, RULE_HCCL_NULL);
    *rank = (uint32_t)facts.rank;
    return HCCL_SUCCESS;
}

int api_HcclGetCommName(HcclComm comm, char *commName)
{
    CommunicatorFacts facts;
    TRY(shim_communicator_facts(comm, &facts));
    REQUIRE(commName, RULE_HCCL_NULL);
    memcpy(commName, facts.name, strlen(facts.name) + 1);
    return HCCL_SUCCESS;
}

int api_HcclGetCommAsyncError(HcclComm comm, HcclResult *asyncError)
{
    CommunicatorFacts facts;
    TRY(shim_communicator_facts(comm, &facts));
    REQUIRE(asyncError, RULE_HCCL_NULL);
    *asyncError = facts.has_failed ? HCCL_E_REMOTE : HCCL_SUCCESS;
    return HCCL_SUCCESS;
}

const char *api_HcclGetErrorString(HcclResult code)
{
    switch (code) {
    case HCCL_SUCCESS: return "no error";
    case HCCL_E_PARA: return "an argument is wrong";
    case HCCL_E_PTR: return "a pointer is null";
    case HCCL_E_MEMORY: return "the host is out of memory";
    case HCCL_E_NOT_SUPPORT: return "that is not supported";
    case HCCL_E_UNAVAIL: return "other processes cannot be reached";
    case HCCL_E_RUNTIME: return "the runtime refused the call";
    case HCCL_E_REMOTE: return "the ranks disagree, or one is missing";
    default: return "an error that aclnn-py does not give";
    }
}

uint32_t api_HcclGetCommConfigCapability(void)
{
    return 4; /* buffer size, determinism, name and expansion mode */
}

int api_HcclSetConfig(HcclConfig config, HcclConfigValue configValue)
{
    (void)configValue;
    if (config != HCCL_DETERMINISTIC)
        return shim_fail(RULE_HCCL_ARGUMENT, "config is %d, expected 0.", (int)config);
    return HCCL_SUCCESS;
}
