/* One rank's end of a group. The runtime's lock guards all of it. */
#pragma once

#include "ranks/environment.h"
#include "ranks/transport.h"
#include "runtime/call_order.h"
#include "runtime/queue.h"

#define SECONDS(count) ((count) * INT64_C(1000000000))
enum {
    TICK_MS = 250, /* how often a rank that waits looks at the clock */
    KNOWN_PROBES = 256,
};

typedef struct Communicator Communicator;
typedef struct Exchange Exchange;
typedef struct Transfer Transfer;

typedef struct {
    Communicator *in_process; /* if so, messages need no transport */
    int32_t process;
    bool is_gone;
    CallText farewell; /* the call by which it left; empty if it died */

    const char *shelf; /* its shelf for this rank, or null */
    bool sees_shelf;

    Message *first; /* its pieces that wait to be used */
    Message *last;
    uint64_t received; /* these count pieces since the start */
    uint64_t taken;
    uint64_t taken_as_told;
    uint64_t sent;
    uint64_t receipts;
    int pongs_awaited;
    int pongs_owed;         /* until its address is known */
    int64_t blocked_at;     /* when it last said that its host waits for this rank */
    Transfer *transfers[2]; /* the current exchange's unfinished ones, by direction */
    bool is_involved;       /* in that exchange */
} Peer;

struct Communicator {
    CallOrder order;
    Communicator *next;
    HcclComm handle;
    int rank;
    int size;
    int32_t device;
    char name[COMM_NAME_MAX_LENGTH];
    TimeLimit call_limit;
    TimeLimit join_limit;
    Transport *transport;
    char *shelves; /* or null */
    int shelves_fd;
    bool knows_peers;
    bool is_present[MAX_RANKS]; /* at the rendezvous */

    Exchange *exchange; /* that of the first queued task, once it has begun */
    bool has_completed; /* that task's */
    uint64_t call_count;
    uint64_t known_probes[KNOWN_PROBES];

    Text failure; /* the first; there is no way back from it */
    int64_t failed_at;
    bool is_reported;
    Peer peers[];
};

extern Communicator *communicators;

int communicator_new(int size, int rank, int32_t device, const char *name, Communicator **made);
/* Tells the peers. The lock may be let go. */
void communicator_close(Communicator *communicator);

/* Takes the message over. Null stands for one that there was no memory for. */
void communicator_send(Communicator *communicator, int peer, Message *message);
void communicator_ping(Communicator *communicator, int peer);
bool communicator_awaits_pong(const Communicator *communicator);
void communicator_receive(Communicator *communicator, Message *message);
void communicator_lose(Communicator *communicator, int peer);

static inline bool communicator_has_failed(const Communicator *communicator)
{
    return *communicator->failure.chars;
}

/* Keeps the cause and tells every peer, unless it has failed before. */
PRINTF_LIKE(2) void communicator_fail(Communicator *communicator, const char *format, ...);
/* Whether every peer has heard. Only then may the program, since it may exit at once. */
bool communicator_is_failure_known(const Communicator *communicator);
void communicator_report(Communicator *communicator, Origin call);

/* "rank 1" or "ranks 0, 2-5". */
Text ranks_text(const bool *is_listed, int size);
