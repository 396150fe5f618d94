/* Moves an exchange on as far as it can go. Bytes are copied and reduced outside the lock: only the
 * first queued task takes pieces off a peer's list, so those stay where they are. */
#include "ranks/exchange.h"
#include "ranks/shelf.h"
#include "ranks/stall.h"

static size_t next_size(const Transfer *transfer)
{
    const size_t left = transfer->terms.size - transfer->done;
    return left < PIECE_SIZE ? left : PIECE_SIZE;
}

static void move_on(Peer *peer, int direction)
{
    Transfer *transfer = peer->transfers[direction];
    transfer->done += next_size(transfer);
    if (transfer->done == transfer->terms.size)
        peer->transfers[direction] = transfer->next;
}

static bool send_piece(Communicator *communicator, int rank)
{
    Peer *peer = &communicator->peers[rank];
    const Transfer *transfer = peer->transfers[SENDING];
    if (!transfer || peer->is_gone || peer->sent - peer->receipts >= WINDOW)
        return false;
    const size_t size = next_size(transfer);
    const char *data = size > 0 ? transfer->data + transfer->done : "";
    const bool is_shelved = communicator->shelves && peer->sees_shelf && size >= SMALLEST_SHELVED;
    const size_t place = (size_t)rank * SHELF_SIZE + shelf_place(peer->sent);
    shim_unlock();
    if (is_shelved)
        memcpy(communicator->shelves + place, data, size);
    Message *message = message_new(MESSAGE_PIECE, data, is_shelved ? 0 : size);
    shim_lock();
    if (message) {
        message->header.is_shelved = is_shelved;
        message->header.piece.terms = transfer->terms;
        message->header.piece.offset = transfer->done;
        message->header.piece.call = communicator->exchange->call;
    }
    peer->sent++;
    move_on(peer, SENDING);
    communicator_send(communicator, rank, message);
    return true;
}

/* Whether the peer's next piece is there, and is the one that this rank expects. */
static bool has_piece(Communicator *communicator, int rank)
{
    const Peer *peer = &communicator->peers[rank];
    const Transfer *transfer = peer->transfers[RECEIVING];
    if (!transfer || !peer->first || peer_disagrees(peer))
        return false;
    if (peer->first->header.piece.offset == transfer->done &&
        peer->first->size == next_size(transfer))
        return true;
    communicator_fail(communicator,
                      "Rank %d refused a malformed message that came as from rank %d.",
                      communicator->rank, rank);
    return false;
}

static bool all_have_pieces(Communicator *communicator)
{
    for (int rank = 0; rank < communicator->size; rank++)
        if (rank != communicator->rank && !has_piece(communicator, rank))
            return false;
    return true;
}

static void drop_piece(Peer *peer)
{
    Message *message = peer->first;
    peer->first = message->next;
    peer->taken++;
    move_on(peer, RECEIVING);
    message_free(message);
}

static bool copy_piece(Communicator *communicator, int rank)
{
    Peer *peer = &communicator->peers[rank];
    if (!has_piece(communicator, rank))
        return false;
    const Transfer *transfer = peer->transfers[RECEIVING];
    const Message *message = peer->first;
    shim_unlock();
    if (message->size > 0)
        memcpy(transfer->data + transfer->done, message->body, message->size);
    shim_lock();
    drop_piece(peer);
    return true;
}

/* In place, a piece of the result must wait until its own bytes have gone to every peer. */
static bool reduce_piece(Communicator *communicator, const Collective *collective)
{
    const Exchange *exchange = communicator->exchange;
    const int me = communicator->rank;
    if (!all_have_pieces(communicator))
        return false;
    const Transfer *any = communicator->peers[me == 0].transfers[RECEIVING];
    const size_t size = next_size(any);
    const char *parts[MAX_RANKS];
    for (int rank = 0; rank < communicator->size; rank++) {
        const Peer *peer = &communicator->peers[rank];
        if (peer->transfers[SENDING] && peer->transfers[SENDING]->done < any->done + size)
            return false;
        parts[rank] = rank == me ? NULL : peer->first->body;
    }
    if (size > 0) {
        parts[me] = exchange->own_source + any->done;
        shim_unlock();
        collective->combiner->run(collective->combiner, exchange->own_target + any->done, parts,
                                  communicator->size,
                                  (int64_t)(size / element_type(collective->type).size));
        shim_lock();
    }
    for (int rank = 0; rank < communicator->size; rank++)
        if (rank != me)
            drop_piece(&communicator->peers[rank]);
    return true;
}

static bool reduces(const Communicator *communicator, const Collective *collective)
{
    return collective->combiner && communicator->exchange->round != ROUND_GATHER &&
           communicator->size > 1;
}

static bool agree(Communicator *communicator, const Collective *collective)
{
    Exchange *exchange = communicator->exchange;
    if (!exchange->is_collective || exchange->is_agreed)
        return true;
    if (!all_have_pieces(communicator))
        return false;
    exchange->is_agreed = true;
    if (!reduces(communicator, collective) && exchange->own_size > 0 &&
        exchange->own_target != exchange->own_source) {
        shim_unlock();
        memmove(exchange->own_target, exchange->own_source, exchange->own_size);
        shim_lock();
    }
    return true;
}

/* Returns whether any piece moved. A piece carries the receipts that are due, if one goes out. */
static bool move_pieces(Communicator *communicator, const Collective *collective)
{
    bool moved = false;
    for (int rank = 0; rank < communicator->size; rank++) {
        const Peer *peer = &communicator->peers[rank];
        moved |= send_piece(communicator, rank);
        if (peer->taken_as_told < peer->taken)
            communicator_send(communicator, rank, message_new(MESSAGE_RECEIPT, NULL, 0));
    }
    if (!agree(communicator, collective))
        return moved;
    if (reduces(communicator, collective))
        return reduce_piece(communicator, collective) || moved;
    for (int rank = 0; rank < communicator->size; rank++)
        moved |= copy_piece(communicator, rank);
    return moved;
}

/* A peer of a collective may have finished and exited with its receipt unsent. Its own pieces show
 * that it took part. A receiver sends none, so it stays until its receipts have arrived. */
static bool is_round_over(Communicator *communicator)
{
    Exchange *exchange = communicator->exchange;
    for (const Peer *peer = communicator->peers; peer < communicator->peers + communicator->size;
         peer++)
        if (peer->transfers[RECEIVING] || peer->transfers[SENDING] ||
            (peer->is_involved && peer->receipts < peer->sent &&
             !(peer->is_gone && exchange->is_collective)))
            return false;
    for (int rank = 0;
         !exchange->is_collective && !exchange->has_pinged && rank < communicator->size; rank++)
        if (communicator->peers[rank].is_involved && communicator->peers[rank].taken > 0)
            communicator_ping(communicator, rank);
    exchange->has_pinged = true;
    return !communicator_awaits_pong(communicator);
}

/* What a faulted device holds is not to be trusted, and must not reach other ranks. */
static void begin(Communicator *communicator, const Collective *collective)
{
    const Device *device = communicator->order.first->stream->device;
    if (device->fault.rule == RULE_NONE)
        exchange_begin(communicator, collective);
    else
        communicator_fail(communicator, "Rank %d of %s cannot take part, since %.800s",
                          communicator->rank, communicator->name, device->fault.message.chars);
}

static void advance(Communicator *communicator, const Collective *collective)
{
    if (!communicator->exchange && !communicator_has_failed(communicator))
        begin(communicator, collective);
    while (!communicator_has_failed(communicator) && !communicator->has_completed) {
        if (move_pieces(communicator, collective)) {
            communicator->exchange->moved_at = clock_now();
        } else if (is_round_over(communicator)) {
            communicator->has_completed = !exchange_next_round(communicator, collective);
        } else {
            stall_judge(communicator);
            return;
        }
    }
}

/* The device is about to fault, and so leaves its other groups too. Their ranks get the first
 * cause, and not just a death. Returns whether all have heard. */
static bool spread_failure(const Communicator *failed)
{
    bool is_known = true;
    for (Communicator *each = communicators; each && !failed->is_reported; each = each->next) {
        if (each->device != failed->device)
            continue;
        communicator_fail(each, "%s", failed->failure.chars);
        is_known &= communicator_is_failure_known(each);
    }
    return is_known;
}

void shim_collective_attempt(const void *handle, const Collective *collective, Attempt *attempt,
                             Fault *fault)
{
    shim_lock();
    Communicator *communicator = shim_handle_find(HANDLE_COMMUNICATOR, handle);
    if (communicator)
        advance(communicator, collective);
    if (!communicator) {
        *fault = (Fault){.rule = RULE_COMMUNICATOR_GONE,
                         .message = {"Its communicator has been destroyed."}};
    } else if (communicator->has_completed) {
        exchange_end(communicator);
    } else if (communicator_has_failed(communicator) && spread_failure(communicator)) {
        communicator_report(communicator, communicator->order.first->origin);
        *fault = (Fault){RULE_COLLECTIVE_MISMATCH, communicator->failure, .is_reported = true};
    } else {
        attempt->is_unfinished = true;
        attempt->wait_ms = TICK_MS;
    }
    shim_unlock();
}
