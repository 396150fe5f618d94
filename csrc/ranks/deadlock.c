#include "ranks/deadlock.h"

#include "ranks/exchange.h"
#include "runtime/launcher.h"

enum { MAX_HOPS = 64, JOIN_PATIENCE_SECONDS = 6 };

static void pass_on(Communicator *stuck, uint64_t id, uint32_t hops, const Text *waits)
{
    for (int peer = 0; peer < stuck->size && !communicator_has_failed(stuck); peer++) {
        if (!exchange_waits_for(stuck, peer))
            continue;
        Text longer = *waits;
        text_add(&longer, " Rank %d of %s waits for rank %d in %s.", stuck->rank, stuck->name, peer,
                 exchange_own_call(stuck).chars);
        Message *message = message_new(MESSAGE_PROBE, longer.chars, strlen(longer.chars));
        if (message)
            message->header.probe = (Probe){
                id, stuck->peers[peer].received, stuck->peers[peer].receipts, hops + 1,
                hops == 0 && stuck->order.waiter && stuck->order.waiter == stuck->order.driver};
        communicator_send(stuck, peer, message);
    }
}

void deadlock_probe(Communicator *communicator)
{
    uint64_t *id = &communicator->exchange->probe;
    if (random_bytes(id, sizeof *id) == ACL_SUCCESS)
        pass_on(communicator, *id, 0, &(Text){""});
}

/* The communicator whose waiting call keeps this one's next call from starting or ending. */
static Communicator *holding_up(const Communicator *communicator)
{
    const CallOrder *order = &communicator->order;
    const Task *parked = order->first ? queue_parked_ahead(order->first->stream) : NULL;
    if (parked)
        return parked->order ? CONTAINER_OF(parked->order, Communicator, order) : NULL;
    for (Communicator *other = communicators; other && !order->first; other = other->next)
        if (order->driver && other->order.waiter == order->driver &&
            other->order.first->stream->is_parked)
            return other;
    return NULL;
}

void deadlock_follow(Communicator *communicator, int sender, const Message *message)
{
    const Probe *probe = &message->header.probe;
    Peer *from = &communicator->peers[sender];
    if (probe->received != from->sent || probe->receipts != from->taken) /* help is on its way */
        return;
    if (probe->is_host_blocked)
        from->blocked_at = clock_now();
    Communicator *stuck = holding_up(communicator);
    if (!stuck || !stuck->exchange)
        return;
    const Text waits = foreign_text(message->body, message->size);
    uint64_t *known = &stuck->known_probes[probe->id % KNOWN_PROBES];
    if (stuck->exchange->probe == probe->id) {
        communicator_fail(stuck, "The ranks wait for each other.%.990s", waits.chars);
    } else if (*known != probe->id && probe->hops < MAX_HOPS) {
        *known = probe->id;
        pass_on(stuck, probe->id, probe->hops, &waits);
    }
}

Communicator *deadlock_job_waiting_for_thread(int64_t since)
{
    const int64_t now = clock_now();
    if (now - since < SECONDS(JOIN_PATIENCE_SECONDS))
        return NULL;
    for (Communicator *job = communicators; job; job = job->next) {
        bool is_stuck = job->size > 1 && job->size == launcher_job_ranks() && !job->order.first &&
                        job->order.driver == call_thread();
        for (int peer = 0; is_stuck && peer < job->size; peer++)
            is_stuck = peer == job->rank || now - job->peers[peer].blocked_at < SECONDS(2);
        if (is_stuck)
            return job;
    }
    return NULL;
}

void deadlock_while_joining(Communicator *joining, Communicator *job, const char *wait)
{
    communicator_fail(joining,
                      "The ranks wait for each other. %.500s Every other rank of the job waits "
                      "for it in %s, where it is rank %d. If a process from outside the job is to "
                      "join, set HCCL_CONNECT_TIMEOUT.",
                      wait, job->name, job->rank);
    communicator_fail(job, "%s", joining->failure.chars);
}
