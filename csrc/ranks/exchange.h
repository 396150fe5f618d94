/* One call of one rank while it runs: transfers to and from its peers, a piece at a time.
 *
 * In a collective, every rank sends something to every other, if only an empty piece, and nothing
 * is written until the terms of all have been seen to agree. A call ends only when its peers have
 * used all that it sent. So a rank may exit right after, and nobody loses a message. */
#pragma once

#include "ranks/communicator.h"

enum { RECEIVING, SENDING };

struct Transfer {
    Transfer *next; /* with the same peer, in the same direction */
    Terms terms;
    char *data;
    size_t done;
};

struct Exchange {
    CallText call;
    bool is_collective;
    bool is_agreed;
    bool has_pinged;
    bool has_given_notice;
    /* A large all-reduce is a reduce-scatter, and then an all-gather. */
    enum { ROUND_ONLY, ROUND_SCATTER, ROUND_GATHER } round;
    const char *own_source; /* this rank's part for itself */
    char *own_target;
    size_t own_size;
    char *staged; /* a copy of the send buffer, if the results would overwrite that too soon */
    int64_t moved_at;
    int64_t disagreed_at;
    int64_t probed_at;
    uint64_t probe; /* the id of its latest */
    Transfer transfers[];
};

/* The first round of the first queued task. It fails the communicator if memory runs out. */
void exchange_begin(Communicator *communicator, const Collective *collective);
/* Returns false if there is none. */
bool exchange_next_round(Communicator *communicator, const Collective *collective);
void exchange_end(Communicator *communicator);
/* A rank's call, and this rank's, with its source line. */
Text exchange_call_text(const Communicator *communicator, const CallText *call);
Text exchange_own_call(const Communicator *communicator);
/* Whether the peer has yet to make the call that the exchange needs. */
bool exchange_waits_for(const Communicator *communicator, int peer);
