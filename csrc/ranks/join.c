/* How ranks become a group: by a root info, or all at once in one process. */
#include <unistd.h>

#include "api_ascendcl.h"
#include "ranks/deadlock.h"
#include "ranks/shelf.h"
#include "runtime/finding.h"
#include "runtime/host_io.h"
#include "runtime/launcher.h"

enum { NOTICE_SECONDS = 10 };

/* Threads that nobody has chosen are cut to this process's share of its machine. */
static void share_machine(const Communicator *communicator, const Arrival *roster)
{
    const Address *own = transport_address(communicator->transport);
    int processes = 0;
    for (int rank = 0; rank < communicator->size; rank++) {
        bool is_new = addresses_share_a_machine(own, &roster[rank].address);
        for (int earlier = 0; earlier < rank; earlier++)
            is_new &= roster[earlier].process != roster[rank].process;
        processes += is_new;
    }
    const bool is_alone = processes == 1 && !address_is_networked(own);
    if (launcher_learn(is_alone ? -1 : communicator->rank, processes) &&
        !*api_aclshimGetSetting("threads"))
        api_aclshimSetSetting("threads", NULL);
}

/* A rank is through once every peer has answered, and so needs the rendezvous no more. */
static void meet_peers(Communicator *communicator, const char *body)
{
    Arrival roster[MAX_RANKS];
    memcpy(roster, body, (size_t)communicator->size * sizeof *roster);
    communicator->knows_peers = true;
    communicator_send(communicator, RENDEZVOUS, message_new(MESSAGE_RECEIPT, NULL, 0));
    for (int peer = 0; peer < communicator->size; peer++) {
        communicator->peers[peer].process = roster[peer].process;
        if (peer == communicator->rank)
            continue;
        transport_connect(communicator->transport, peer, &roster[peer].address);
        if (communicator->shelves)
            communicator->peers[peer].shelf = shelf_of_peer(&roster[peer], communicator->rank);
    }
    for (int peer = 0; peer < communicator->size; peer++) {
        for (int *owed = &communicator->peers[peer].pongs_owed; *owed > 0; --*owed)
            communicator_send(communicator, peer, message_new(MESSAGE_PONG, NULL, 0));
        communicator_ping(communicator, peer);
    }
    share_machine(communicator, roster);
}

static void receive(void *owner, Message *message)
{
    Communicator *communicator = owner;
    const size_t size = (size_t)communicator->size;
    const MessageType type = message->header.type;
    if (message->header.sender != RENDEZVOUS) {
        communicator_receive(communicator, message);
        return;
    }
    if (type == MESSAGE_PRESENT && message->size == size) {
        for (size_t rank = 0; rank < size; rank++)
            communicator->is_present[rank] = message->body[rank] != 0;
    } else if (type == MESSAGE_ROSTER && message->size == size * sizeof(Arrival) &&
               !communicator->knows_peers) {
        meet_peers(communicator, message->body);
    } else {
        const Text cause = foreign_text(message->body, message->size);
        communicator_fail(communicator, "%s",
                          type == MESSAGE_ABORT && *cause.chars
                              ? cause.chars
                              : "The rendezvous sent a malformed message.");
    }
    message_free(message);
    lock_wake_waiters();
}

static void lose(void *owner, int peer)
{
    Communicator *communicator = owner;
    if (peer != RENDEZVOUS)
        communicator_lose(communicator, peer);
    else if (!communicator->knows_peers)
        communicator_fail(communicator,
                          "Rank %d cannot reach the process that made the root info. That has "
                          "died, or is another user's, or the root info was used before.%s",
                          communicator->rank,
                          address_is_networked(transport_address(communicator->transport))
                              ? ""
                              : " Across machines, every rank needs HCCL_IF_IP or "
                                "HCCL_SOCKET_IFNAME.");
}

static Text wait_text(const Communicator *communicator, int64_t seconds)
{
    bool is_absent[MAX_RANKS];
    for (int rank = 0; rank < communicator->size; rank++)
        is_absent[rank] = communicator->knows_peers
                              ? communicator->peers[rank].pongs_awaited > 0
                              : !communicator->is_present[rank] && rank != communicator->rank;
    Text text = {""};
    text_add(&text, "Rank %d of %s has waited %" PRId64 " s in %.200s for %.200s to join.",
             communicator->rank, communicator->name, seconds, origin_text(shim_call_origin()).chars,
             ranks_text(is_absent, communicator->size).chars);
    return text;
}

static bool is_waiting(const Communicator *communicator)
{
    if (communicator_has_failed(communicator))
        return !communicator_is_failure_known(communicator);
    return !communicator->knows_peers || communicator_awaits_pong(communicator);
}

static void wait_for_peers(Communicator *communicator)
{
    const TimeLimit *limit = &communicator->join_limit;
    const int64_t start = clock_now();
    for (bool has_said = false; is_waiting(communicator);) {
        const int64_t seconds = (clock_now() - start) / SECONDS(1);
        Communicator *job = deadlock_job_waiting_for_thread(start);
        if (limit->seconds > 0 && seconds >= limit->seconds)
            communicator_fail(communicator, "%.800s That is the limit of %s.",
                              wait_text(communicator, seconds).chars, limit->variable);
        else if (job && !is_join_limit_set())
            deadlock_while_joining(communicator, job, wait_text(communicator, seconds).chars);
        else if (seconds >= NOTICE_SECONDS && !has_said)
            print_notice("%s\n", wait_text(communicator, seconds).chars);
        has_said = seconds >= NOTICE_SECONDS;
        if (is_waiting(communicator))
            lock_wait(clock_now() + TICK_MS * INT64_C(1000000));
    }
}

static int read_invitation(const HcclRootInfo *root_info, Invitation *invitation,
                           struct in_addr *interface)
{
    memcpy(invitation, root_info, sizeof *invitation);
    if (invitation->protocol != PROTOCOL)
        return shim_fail(RULE_HCCL_ARGUMENT,
                         "rootInfo did not come from HcclGetRootInfo of this release of aclnn-py.");
    interface->s_addr = 0;
    if (!address_is_networked(&invitation->rendezvous))
        return ACL_SUCCESS;
    TRY(named_interface(interface));
    if (!interface->s_addr)
        return shim_fail(RULE_HCCL_UNAVAILABLE,
                         "The group is on a network. Name this rank's interface too, with "
                         "HCCL_IF_IP or HCCL_SOCKET_IFNAME.");
    return ACL_SUCCESS;
}

static int join(Communicator *communicator, const Invitation *invitation, struct in_addr interface)
{
    TRY(transport_open(&invitation->key, interface, (Recipient){communicator, receive, lose},
                       &communicator->transport));
    TRY(require_descriptors(2 * communicator->size + 4));
    transport_connect(communicator->transport, RENDEZVOUS, &invitation->rendezvous);
    Arrival arrival = {.address = *transport_address(communicator->transport),
                       .process = getpid(),
                       .size = (uint32_t)communicator->size};
    communicator->shelves = interface.s_addr ? NULL : shelves_new(communicator->size, &arrival);
    communicator->shelves_fd = (int)arrival.shelves_fd;
    Message *message = message_new(MESSAGE_JOIN, NULL, 0);
    if (message)
        message->header.arrival = arrival;
    communicator_send(communicator, RENDEZVOUS, message);
    wait_for_peers(communicator);
    if (!communicator_has_failed(communicator))
        return ACL_SUCCESS;
    communicator_report(communicator, shim_call_origin());
    return fail_with_status(HCCL_E_REMOTE, RULE_COLLECTIVE_MISMATCH, communicator->failure.chars);
}

/* The same on every rank. The address is public, as the key is not. */
static Text invented_name(const Address *address)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < sizeof address->chars; i++)
        hash = (hash ^ (uint8_t)address->chars[i]) * 16777619U;
    Text name = {""};
    text_add(&name, "group_%08x", hash);
    return name;
}

int shim_communicator_join(const HcclRootInfo *root_info, int size, int rank, const char *name,
                           HcclComm *handle)
{
    Context *context = NULL;
    Invitation invitation;
    struct in_addr interface;
    Communicator *communicator = NULL;
    TRY(context_current(&context));
    TRY(read_invitation(root_info, &invitation, &interface));
    TRY(communicator_new(size, rank, context->device->id,
                         *name ? name : invented_name(&invitation.rendezvous).chars,
                         &communicator));
    communicator->order.driver = call_thread();
    const int status = join(communicator, &invitation, interface);
    if (status == ACL_SUCCESS)
        *handle = communicator->handle;
    else
        communicator_close(communicator);
    return status;
}

int shim_communicators_in_process(int size, const int32_t *devices, HcclComm *handles)
{
    static unsigned group_count;
    uint64_t seen = 0;
    for (int rank = 0; rank < size; rank++) {
        TRY(device_find(devices[rank], &(Device *){NULL}));
        if (seen >> devices[rank] & 1U)
            return shim_fail(RULE_HCCL_ARGUMENT, "devices names device %d twice.", devices[rank]);
        seen |= UINT64_C(1) << devices[rank];
    }
    Text name = {""};
    text_add(&name, "group_%u", group_count++);
    Communicator *ranks[MAX_RANKS];
    for (int rank = 0; rank < size; rank++) {
        const int status = communicator_new(size, rank, devices[rank], name.chars, &ranks[rank]);
        while (status != ACL_SUCCESS && rank > 0)
            communicator_close(ranks[--rank]);
        TRY(status);
    }
    for (int rank = 0; rank < size; rank++) {
        for (int peer = 0; peer < size; peer++)
            ranks[rank]->peers[peer].in_process = ranks[peer];
        ranks[rank]->knows_peers = true;
        handles[rank] = ranks[rank]->handle;
    }
    return ACL_SUCCESS;
}
