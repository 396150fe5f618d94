/* Which bytes a call moves between which ranks. */
#include "ranks/exchange.h"

#include <stdlib.h>

#include "runtime/finding.h"

/* Below this, one hop with all the data beats two hops with a share of it. */
enum { SPLIT_SIZE = 64 << 10 };

static Span slice_of(const Collective *collective, const Slice *slices, int rank)
{
    const size_t size = element_type(collective->type).size;
    const Slice even = {(uint64_t)rank * collective->count, collective->count};
    const Slice *slice = slices ? &slices[rank] : &even;
    return (Span){slice->count > 0 ? slice->offset * size : 0, slice->count * size};
}

Span shim_collective_source(const Collective *collective, int me, int peer)
{
    const int root = (int)collective->root;
    const Span whole = slice_of(collective, NULL, 0);
    const Span own = slice_of(collective, collective->send_slices, peer);
    switch (collective->kind) {
    case COLLECTIVE_REDUCE: return peer == root ? whole : (Span){0};
    case COLLECTIVE_BROADCAST: return me == root ? whole : (Span){0};
    case COLLECTIVE_SCATTER: return me == root ? own : (Span){0};
    case COLLECTIVE_REDUCE_SCATTER:
    case COLLECTIVE_ALL_TO_ALL: return own;
    default: return whole;
    }
}

Span shim_collective_target(const Collective *collective, int me, int peer)
{
    const int root = (int)collective->root;
    const Span whole = slice_of(collective, NULL, 0);
    switch (collective->kind) {
    case COLLECTIVE_REDUCE: return me == root ? whole : (Span){0};
    case COLLECTIVE_BROADCAST: return peer == root && me != root ? whole : (Span){0};
    case COLLECTIVE_SCATTER: return peer == root ? whole : (Span){0};
    case COLLECTIVE_ALL_GATHER:
    case COLLECTIVE_ALL_TO_ALL: return slice_of(collective, collective->recv_slices, peer);
    default: return whole;
    }
}

static void describe_items(Text *text, const Collective *collective)
{
    for (uint32_t i = 0; i < collective->item_count && i < 2; i++) {
        const HcclSendRecvItem *item = &collective->items[i];
        text_add(text, "%s%" PRIu64 " %s %s rank %u", i > 0 ? ", " : "", item->count,
                 element_type(item->dataType).name, item->sendRecvType == HCCL_SEND ? "to" : "from",
                 item->remoteRank);
    }
    text_add(text, "%s", collective->item_count > 2 ? ", ..." : "");
}

/* "HcclReduce(4 FP32, SUM, root 0) at program+0x1234". */
static void describe_call(CallText *call, const Collective *collective, Origin origin)
{
    static const char *const OPERATIONS[] = {"SUM", "PROD", "MAX", "MIN"};
    const CollectiveKind kind = collective->kind;
    Text text = {""};
    text_add(&text, "%s(", origin.name);
    if (kind == COLLECTIVE_POINT_TO_POINT)
        describe_items(&text, collective);
    else if (collective->send_slices || collective->recv_slices)
        text_add(&text, "%s", element_type(collective->type).name);
    else if (kind != COLLECTIVE_BARRIER)
        text_add(&text, "%" PRIu64 " %s", collective->count, element_type(collective->type).name);
    if (collective->combiner)
        text_add(&text, ", %s", OPERATIONS[collective->operation]);
    if (kind == COLLECTIVE_REDUCE || kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_SCATTER)
        text_add(&text, ", root %u", collective->root);
    text_add(&text, ") at %s", origin_site(origin).chars);
    (void)snprintf(call->chars, sizeof call->chars, "%.223s", text.chars);
}

/* Finding a source line is slow, so a piece carries only the offset. If that is in the program that
 * made this rank's call, the line can be found here. */
Text exchange_call_text(const Communicator *communicator, const CallText *call)
{
    Text text = foreign_text(call->chars, sizeof call->chars);
    const Origin own = communicator->order.first->origin;
    const Text site = origin_site(own);
    const char *plus = strstr(site.chars, "+0x");
    char *at = strstr(text.chars, ") at ");
    const size_t name_length = plus ? (size_t)(plus - site.chars) + 1 : 0;
    if (!plus || !at || strncmp(at + strlen(") at "), site.chars, name_length) != 0)
        return text;
    const uintptr_t offset = strtoull(at + strlen(") at ") + name_length, NULL, 16);
    const uintptr_t start = (uintptr_t)origin_caller(own) - strtoull(plus + 1, NULL, 16);
    at[1] = '\0';
    return origin_text((Origin){text.chars, (const void *)(start + offset)});
}

Text exchange_own_call(const Communicator *communicator)
{
    return exchange_call_text(communicator, &communicator->exchange->call);
}

static void plan_items(Communicator *communicator, const Collective *collective)
{
    for (uint32_t i = collective->item_count; i-- > 0;) {
        const HcclSendRecvItem *item = &collective->items[i];
        Peer *peer = &communicator->peers[item->remoteRank];
        Transfer **first = &peer->transfers[item->sendRecvType == HCCL_SEND ? SENDING : RECEIVING];
        const Terms terms = {.kind = COLLECTIVE_POINT_TO_POINT,
                             .type = item->dataType,
                             .size = item->count * element_type(item->dataType).size};
        communicator->exchange->transfers[i] = (Transfer){*first, terms, item->buf, 0};
        *first = &communicator->exchange->transfers[i];
        peer->is_involved = true;
    }
}

static Span share_of(const Collective *collective, int rank, int size)
{
    const uint64_t begin = collective->count * (uint64_t)rank / (uint64_t)size;
    const uint64_t end = collective->count * (uint64_t)(rank + 1) / (uint64_t)size;
    return slice_of(collective, &(Slice){begin, end - begin}, 0);
}

static char *address_in(const char *buffer, Span span)
{
    return span.size > 0 ? (char *)buffer + span.offset : NULL;
}

static void plan_round(Communicator *communicator, const Collective *collective)
{
    Exchange *exchange = communicator->exchange;
    const int me = communicator->rank;
    const bool is_uneven = collective->send_slices || collective->recv_slices;
    const bool gathers = exchange->round == ROUND_GATHER;
    const char *send = gathers            ? collective->recv
                       : exchange->staged ? exchange->staged
                                          : collective->send;
    Terms terms = {collective->kind,
                   collective->type,
                   collective->operation,
                   collective->root,
                   is_uneven ? 0 : collective->count,
                   0};
    exchange->is_agreed = false;
    for (int rank = 0; rank < communicator->size; rank++) {
        Span source = shim_collective_source(collective, me, rank);
        Span target = shim_collective_target(collective, me, rank);
        if (exchange->round != ROUND_ONLY) {
            source = share_of(collective, gathers ? me : rank, communicator->size);
            target = share_of(collective, gathers ? rank : me, communicator->size);
        }
        if (rank == me) {
            exchange->own_source = address_in(send, source);
            exchange->own_target = address_in(collective->recv, target);
            exchange->own_size = target.size;
            continue;
        }
        Peer *peer = &communicator->peers[rank];
        Transfer *pair = &exchange->transfers[2 * (size_t)rank];
        terms.size = target.size;
        pair[RECEIVING] = (Transfer){NULL, terms, address_in(collective->recv, target), 0};
        terms.size = source.size;
        pair[SENDING] = (Transfer){NULL, terms, address_in(send, source), 0};
        peer->transfers[RECEIVING] = &pair[RECEIVING];
        peer->transfers[SENDING] = &pair[SENDING];
        peer->is_involved = true;
    }
}

/* The usual forms in place are safe: there a rank's part for itself lies where it belongs. Returns
 * how much of the send buffer must be copied first. */
static size_t size_to_stage(const Collective *collective, int me, int size)
{
    size_t read = 0;
    size_t written = 0;
    for (int rank = 0; rank < size; rank++) {
        const Span source = shim_collective_source(collective, me, rank);
        const Span target = shim_collective_target(collective, me, rank);
        read = source.offset + source.size > read ? source.offset + source.size : read;
        written = target.offset + target.size > written ? target.offset + target.size : written;
    }
    const uintptr_t send = (uintptr_t)collective->send;
    const uintptr_t recv = (uintptr_t)collective->recv;
    const bool is_in_place = collective->kind != COLLECTIVE_ALL_TO_ALL &&
                             send + shim_collective_source(collective, me, me).offset ==
                                 recv + shim_collective_target(collective, me, me).offset;
    return !is_in_place && send < recv + written && recv < send + read ? read : 0;
}

/* Slices may leave gaps, which are not the call's to read. */
static void stage(char *staged, const Collective *collective, int me, int size)
{
    for (int rank = 0; rank < size; rank++) {
        const Span source = shim_collective_source(collective, me, rank);
        memcpy(staged + source.offset, collective->send + source.offset, source.size);
    }
}

void exchange_begin(Communicator *communicator, const Collective *collective)
{
    const int size = communicator->size;
    const bool is_collective = collective->kind != COLLECTIVE_POINT_TO_POINT;
    const size_t transfers = is_collective ? 2 * (size_t)size : collective->item_count;
    const size_t staged = is_collective ? size_to_stage(collective, communicator->rank, size) : 0;
    Exchange *exchange = calloc(1, sizeof *exchange + transfers * sizeof(Transfer) + staged);
    if (!exchange) {
        communicator_fail(communicator, "Rank %d ran out of host memory.", communicator->rank);
        return;
    }
    communicator->exchange = exchange;
    communicator->call_count++;
    describe_call(&exchange->call, collective, communicator->order.first->origin);
    exchange->is_collective = is_collective;
    exchange->moved_at = clock_now();
    if (staged > 0) {
        exchange->staged = (char *)&exchange->transfers[transfers];
        stage(exchange->staged, collective, communicator->rank, size);
    }
    if (collective->kind == COLLECTIVE_ALL_REDUCE && size > 2 &&
        slice_of(collective, NULL, 0).size >= SPLIT_SIZE)
        exchange->round = ROUND_SCATTER;
    is_collective ? plan_round(communicator, collective) : plan_items(communicator, collective);
}

bool exchange_next_round(Communicator *communicator, const Collective *collective)
{
    if (communicator->exchange->round != ROUND_SCATTER)
        return false;
    communicator->exchange->round = ROUND_GATHER;
    plan_round(communicator, collective);
    return true;
}

void exchange_end(Communicator *communicator)
{
    free(communicator->exchange);
    communicator->exchange = NULL;
    for (Peer *peer = communicator->peers; peer < communicator->peers + communicator->size;
         peer++) {
        peer->transfers[RECEIVING] = peer->transfers[SENDING] = NULL;
        peer->is_involved = false;
    }
}

bool exchange_waits_for(const Communicator *communicator, int peer)
{
    const Peer *other = &communicator->peers[peer];
    const bool lacks_piece = other->transfers[RECEIVING] && !other->first;
    if (communicator->exchange->is_collective)
        return lacks_piece && !communicator->exchange->is_agreed;
    return lacks_piece || other->receipts < other->sent;
}
