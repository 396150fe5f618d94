#include "ranks/communicator.h"

#include <stdlib.h>
#include <unistd.h>

#include "ranks/deadlock.h"
#include "ranks/exchange.h"
#include "ranks/shelf.h"
#include "runtime/finding.h"
#include "runtime/host_io.h"
#include "runtime/progress.h"

Communicator *communicators;

Text ranks_text(const bool *is_listed, int size)
{
    Text list = {""};
    int count = 0;
    for (int rank = 0; rank < size; rank++) {
        if (!is_listed[rank])
            continue;
        if (rank == 0 || !is_listed[rank - 1])
            text_add(&list, "%s%d", count > 0 ? ", " : "", rank);
        else if (rank + 1 == size || !is_listed[rank + 1])
            text_add(&list, "-%d", rank);
        count++;
    }
    Text text = {""};
    text_add(&text, "rank%s %.200s", count == 1 ? "" : "s", list.chars);
    return text;
}

static void wake(const Communicator *communicator)
{
    const Task *task = communicator->order.first;
    lock_wake_waiters();
    if (!task || task->stream->head != task)
        return;
    const bool was_parked = task->stream->is_parked;
    queue_unpark(task->stream);
    if (was_parked)
        progress_poke();
}

void communicator_send(Communicator *communicator, int peer, Message *message)
{
    if (!message) {
        communicator_fail(communicator, "Rank %d ran out of host memory.", communicator->rank);
        return;
    }
    message->header.sender = (uint32_t)communicator->rank;
    if (peer == RENDEZVOUS) {
        transport_send(communicator->transport, peer, message);
        return;
    }
    Peer *to = &communicator->peers[peer];
    message->header.taken = to->taken_as_told = to->taken;
    message->header.sees_shelf = to->shelf != NULL;
    if (to->is_gone)
        message_free(message);
    else if (to->in_process)
        communicator_receive(to->in_process, message);
    else
        transport_send(communicator->transport, peer, message);
}

void communicator_ping(Communicator *communicator, int peer)
{
    communicator->peers[peer].pongs_awaited++;
    communicator_send(communicator, peer, message_new(MESSAGE_PING, NULL, 0));
}

bool communicator_awaits_pong(const Communicator *communicator)
{
    for (int peer = 0; peer < communicator->size; peer++)
        if (communicator->peers[peer].pongs_awaited > 0 && !communicator->peers[peer].is_gone)
            return true;
    return false;
}

void communicator_fail(Communicator *communicator, const char *format, ...)
{
    if (communicator_has_failed(communicator))
        return;
    Text *failure = &communicator->failure;
    va_list values;
    va_start(values, format);
    text_vadd(failure, format, values);
    va_end(values);
    communicator->failed_at = clock_now();
    if (!communicator->knows_peers && communicator->transport)
        communicator_send(communicator, RENDEZVOUS,
                          message_new(MESSAGE_ABORT, failure, sizeof *failure));
    for (int peer = 0; communicator->knows_peers && peer < communicator->size; peer++) {
        communicator_send(communicator, peer, message_new(MESSAGE_ABORT, failure, sizeof *failure));
        communicator_ping(communicator, peer);
    }
    wake(communicator);
}

bool communicator_is_failure_known(const Communicator *communicator)
{
    return communicator->is_reported || !communicator_awaits_pong(communicator) ||
           clock_now() - communicator->failed_at > SECONDS(2);
}

void communicator_report(Communicator *communicator, Origin call)
{
    if (!communicator->is_reported)
        shim_report((Finding){.rule = RULE_COLLECTIVE_MISMATCH, .call = call}, "%s",
                    communicator->failure.chars);
    communicator->is_reported = true;
}

void communicator_lose(Communicator *communicator, int peer)
{
    communicator->peers[peer].is_gone = true;
    communicator->peers[peer].in_process = NULL;
    wake(communicator);
}

static bool keep_piece(Peer *from, Message *message)
{
    if (from->received - from->taken >= WINDOW || message->size > PIECE_SIZE ||
        (message->header.is_shelved && !from->shelf))
        return false;
    if (message->header.is_shelved) {
        const uint64_t left = message->header.piece.terms.size - message->header.piece.offset;
        message->body = from->shelf + shelf_place(from->received);
        message->size = left < PIECE_SIZE ? left : PIECE_SIZE;
    }
    from->received++;
    message->next = NULL;
    *(from->first ? &from->last->next : &from->first) = message;
    from->last = message;
    return true;
}

/* Returns false if it is malformed. */
static bool obey(Communicator *communicator, int peer, const Message *message)
{
    Peer *from = &communicator->peers[peer];
    switch (message->header.type) {
    case MESSAGE_RECEIPT: return true;
    case MESSAGE_PING:
        if (communicator->knows_peers)
            communicator_send(communicator, peer, message_new(MESSAGE_PONG, NULL, 0));
        else
            from->pongs_owed++;
        return true;
    case MESSAGE_PONG: return from->pongs_awaited-- > 0;
    case MESSAGE_PROBE: deadlock_follow(communicator, peer, message); return true;
    case MESSAGE_ABORT:
        communicator_fail(communicator, "%s", foreign_text(message->body, message->size).chars);
        return communicator_has_failed(communicator);
    case MESSAGE_LEAVE:
        (void)snprintf(from->farewell.chars, sizeof from->farewell.chars, "%.200s",
                       foreign_text(message->body, message->size).chars);
        communicator_lose(communicator, peer);
        return true;
    default: return false;
    }
}

void communicator_receive(Communicator *communicator, Message *message)
{
    const Header *header = &message->header;
    const uint64_t sender = header->sender;
    Peer *from = sender < (uint64_t)communicator->size ? &communicator->peers[sender] : NULL;
    const bool is_piece = header->type == MESSAGE_PIECE;
    const bool wakes = header->type != MESSAGE_PROBE && header->type != MESSAGE_PING;
    bool is_valid = from && from->receipts <= header->taken && header->taken <= from->sent;
    if (is_valid) {
        from->receipts = header->taken;
        from->sees_shelf = header->sees_shelf;
        is_valid = is_piece ? keep_piece(from, message) : obey(communicator, (int)sender, message);
    }
    if (!is_valid || !is_piece)
        message_free(message);
    if (!is_valid)
        communicator_fail(communicator,
                          "Rank %d refused a malformed message that came as from rank %" PRIu64 ".",
                          communicator->rank, sender);
    if (wakes)
        wake(communicator);
}

/* The peers would pair their calls with the wrong ones from here on. */
static void task_ended(CallOrder *order, const Task *task)
{
    Communicator *communicator = CONTAINER_OF(order, Communicator, order);
    const Fault *fault = &task->stream->device->fault;
    if (!communicator->has_completed)
        communicator_fail(communicator, "Rank %d did not run %.200s. %.700s", communicator->rank,
                          origin_text(task->origin).chars,
                          fault->rule != RULE_NONE ? fault->message.chars
                                                   : "Its stream was destroyed by force.");
    exchange_end(communicator);
    communicator->has_completed = false;
}

int communicator_new(int size, int rank, int32_t device, const char *name, Communicator **made)
{
    TimeLimit limits[2];
    TRY(time_limits(&limits[0], &limits[1]));
    const size_t bytes = sizeof(Communicator) + (size_t)size * sizeof(Peer);
    Communicator *communicator = shim_alloc(bytes);
    HcclComm handle = communicator ? shim_handle_open(HANDLE_COMMUNICATOR, communicator) : NULL;
    if (!handle) {
        shim_free(communicator);
        return OUT_OF_MEMORY;
    }
    memset(communicator, 0, bytes);
    communicator->order.task_ended = task_ended;
    communicator->next = communicators;
    communicator->handle = handle;
    communicator->rank = rank;
    communicator->size = size;
    communicator->device = device;
    communicator->call_limit = limits[0];
    communicator->join_limit = limits[1];
    communicator->peers[rank].in_process = communicator;
    (void)snprintf(communicator->name, sizeof communicator->name, "%.127s", name);
    *made = communicators = communicator;
    return ACL_SUCCESS;
}

static void forget_peer(Peer *peer)
{
    for (Message *message = peer->first; message; message = peer->first) {
        peer->first = message->next;
        message_free(message);
    }
    shelves_unmap(peer->shelf, 1);
}

void communicator_close(Communicator *communicator)
{
    shim_handle_close(communicator->handle);
    Communicator **link = &communicators;
    while (*link != communicator)
        link = &(*link)->next;
    *link = communicator->next;

    Text call = {""};
    text_add(&call, "%s() at %.180s", call_name(), origin_site(shim_call_origin()).chars);
    for (int peer = 0; communicator->knows_peers && peer < communicator->size; peer++) {
        Communicator *neighbour = communicator->peers[peer].in_process;
        communicator_send(communicator, peer, message_new(MESSAGE_LEAVE, &call, sizeof(CallText)));
        if (neighbour) /* even if there was no memory for the message */
            communicator_lose(neighbour, communicator->rank);
    }
    if (communicator->transport)
        transport_close(communicator->transport, true);
    for (int peer = 0; peer < communicator->size; peer++)
        forget_peer(&communicator->peers[peer]);
    GUARD_IO;
    shelves_unmap(communicator->shelves, communicator->size);
    if (communicator->shelves)
        close(communicator->shelves_fd);
    shim_free(communicator);
}

static int communicator_find(HcclComm handle, Communicator **found)
{
    if (!handle)
        return shim_fail(RULE_HCCL_NULL, "comm is null.");
    *found = shim_handle_find(HANDLE_COMMUNICATOR, handle);
    return *found ? ACL_SUCCESS
                  : shim_handle_fail(RULE_HCCL_ARGUMENT, HANDLE_COMMUNICATOR, handle, "comm");
}

int shim_communicator_destroy(HcclComm handle)
{
    for (Communicator *communicator = NULL;;) { /* another thread may destroy it meanwhile */
        TRY(communicator_find(handle, &communicator));
        const Task *last = communicator->order.first ? communicator->order.last : NULL;
        if (!last) {
            communicator_close(communicator);
            return ACL_SUCCESS;
        }
        if (!queue_drain(last->stream, last->ticket, WAIT_DEFAULT))
            return queue_fail_timeout(RULE_STREAM_TIMEOUT);
    }
}

static CommunicatorFacts facts_of(const Communicator *communicator)
{
    CommunicatorFacts facts = {communicator->handle, communicator->rank,        communicator->size,
                               communicator->device, communicator->is_reported, ""};
    memcpy(facts.name, communicator->name, sizeof facts.name);
    return facts;
}

int shim_communicator_facts(HcclComm handle, CommunicatorFacts *facts)
{
    Communicator *communicator = NULL;
    TRY(communicator_find(handle, &communicator));
    *facts = facts_of(communicator);
    return ACL_SUCCESS;
}

int shim_communicator_named(const char *name, CommunicatorFacts *facts)
{
    shim_lock();
    const Context *context = context_if_any();
    const Communicator *found = communicators;
    while (found && !(name && strcmp(found->name, name) == 0 &&
                      (!context || context->device->id == found->device)))
        found = found->next;
    if (found)
        *facts = facts_of(found);
    shim_unlock();
    return found ? ACL_SUCCESS
                 : shim_fail(RULE_GROUP_UNKNOWN,
                             "group is \"%.128s\", and no communicator of the current device has "
                             "that name.",
                             name ? name : "");
}

/* The child has the memory of its parent's ranks, but none of their threads. */
static void disown_in_child(void)
{
    for (Communicator *each = communicators; each; each = each->next) {
        if (!each->transport)
            continue;
        each->transport = NULL;
        each->knows_peers = false;
        each->is_reported = true;
        each->failure = (Text){"This process was forked, and the communicator is its parent's."};
    }
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, disown_in_child);
}
