#include "ranks/stall.h"

#include "ranks/deadlock.h"
#include "ranks/exchange.h"
#include "runtime/host_io.h"

enum { NOTICE_SECONDS = 60 };

bool peer_disagrees(const Peer *peer)
{
    const Transfer *expected = peer->transfers[RECEIVING];
    return expected && peer->first &&
           memcmp(&expected->terms, &peer->first->header.piece.terms, sizeof(Terms)) != 0;
}

/* Empty if it is not known. */
static Text call_of(const Communicator *communicator, int rank)
{
    const Peer *peer = &communicator->peers[rank];
    const CallText *call = rank == communicator->rank         ? &communicator->exchange->call
                           : peer->first && peer->is_involved ? &peer->first->header.piece.call
                                                              : &(CallText){""};
    return exchange_call_text(communicator, call);
}

static void add_calls(Text *text, const Communicator *communicator)
{
    bool is_shown[MAX_RANKS] = {false};
    for (int rank = 0; rank < communicator->size; rank++) {
        const Text call = call_of(communicator, rank);
        if (is_shown[rank] || !*call.chars)
            continue;
        bool is_same[MAX_RANKS] = {false};
        for (int other = rank; other < communicator->size; other++) {
            is_same[other] = strcmp(call_of(communicator, other).chars, call.chars) == 0;
            is_shown[other] |= is_same[other];
        }
        text_add(text, " R%s: %s.", ranks_text(is_same, communicator->size).chars + 1, call.chars);
    }
}

static void fail_disagreement(Communicator *communicator, int rank)
{
    const Terms *ours = &communicator->peers[rank].transfers[RECEIVING]->terms;
    Terms theirs = communicator->peers[rank].first->header.piece.terms;
    const uint64_t size = theirs.size;
    theirs.size = ours->size;
    Text text = {""};
    text_add(&text, "The ranks of %s disagree, in call %" PRIu64 " of rank %d.", communicator->name,
             communicator->call_count, communicator->rank);
    if (memcmp(ours, &theirs, sizeof theirs) == 0)
        text_add(&text, " Rank %d sends %" PRIu64 " bytes to rank %d, which expects %" PRIu64 ".",
                 rank, size, communicator->rank, ours->size);
    add_calls(&text, communicator);
    communicator_fail(communicator, "%s", text.chars);
}

static void fail_gone(Communicator *communicator, int rank)
{
    const Peer *peer = &communicator->peers[rank];
    Text how = {""};
    if (*peer->farewell.chars)
        text_add(&how, "has left by %s", exchange_call_text(communicator, &peer->farewell).chars);
    else
        text_add(&how, "(process %d) has died, or exited without HcclCommDestroy", peer->process);
    communicator_fail(communicator, "Rank %d of %s %.300s, and rank %d needs it for %s.", rank,
                      communicator->name, how.chars, communicator->rank,
                      exchange_own_call(communicator).chars);
}

static bool is_needed(const Communicator *communicator, const Peer *peer)
{
    return (peer->transfers[RECEIVING] && !peer->first) || peer->transfers[SENDING] ||
           (!communicator->exchange->is_collective && peer->receipts < peer->sent);
}

static Text wait_text(const Communicator *communicator, int64_t seconds)
{
    bool is_late[MAX_RANKS];
    for (int rank = 0; rank < communicator->size; rank++) {
        const Peer *peer = &communicator->peers[rank];
        const bool has_begun = communicator->exchange->is_agreed;
        is_late[rank] =
            exchange_waits_for(communicator, rank) || peer->pongs_awaited > 0 ||
            (has_begun && (is_needed(communicator, peer) || peer->receipts < peer->sent));
    }
    Text text = {""};
    text_add(&text, "Rank %d of %s has waited %" PRId64 " s for %.200s, in %s.", communicator->rank,
             communicator->name, seconds, ranks_text(is_late, communicator->size).chars,
             exchange_own_call(communicator).chars);
    return text;
}

static void judge_time(Communicator *communicator, int64_t now)
{
    Exchange *exchange = communicator->exchange;
    const TimeLimit *limit = &communicator->call_limit;
    const int64_t seconds = (now - exchange->moved_at) / SECONDS(1);
    if (limit->seconds > 0 && seconds >= limit->seconds) {
        communicator_fail(communicator, "%.800s That is the limit of %s.",
                          wait_text(communicator, seconds).chars, limit->variable);
        return;
    }
    if (seconds >= NOTICE_SECONDS && !exchange->has_given_notice) {
        exchange->has_given_notice = true;
        print_notice("%s\n", wait_text(communicator, seconds).chars);
    }
    if (seconds >= PROBE_AFTER_SECONDS && now - exchange->probed_at >= SECONDS(1)) {
        exchange->probed_at = now;
        deadlock_probe(communicator);
    }
}

/* After a disagreement, the ranks that have not called yet get a second, so as to be named too. */
void stall_judge(Communicator *communicator)
{
    Exchange *exchange = communicator->exchange;
    const int64_t now = clock_now();
    int dissenter = -1;
    int gone = -1;
    bool is_anyone_late = false;
    for (int rank = communicator->size; rank-- > 0;) {
        const Peer *peer = &communicator->peers[rank];
        dissenter = peer_disagrees(peer) ? rank : dissenter;
        if (peer->is_gone && peer->is_involved && is_needed(communicator, peer))
            gone = gone < 0 || !*peer->farewell.chars ? rank : gone;
        is_anyone_late |= exchange->is_collective && exchange_waits_for(communicator, rank);
    }
    if (dissenter >= 0 && exchange->disagreed_at == 0)
        exchange->disagreed_at = now;
    if (dissenter >= 0 &&
        (!is_anyone_late || gone >= 0 || now - exchange->disagreed_at > SECONDS(1)))
        fail_disagreement(communicator, dissenter);
    else if (gone >= 0)
        fail_gone(communicator, gone);
    else if (dissenter < 0)
        judge_time(communicator, now);
}
