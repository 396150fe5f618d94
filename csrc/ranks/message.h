/* What ranks send each other. All machines that we build for are little-endian. */
#pragma once

#include "ranks/collective.h"

enum {
    PROTOCOL = 0x61636c01, /* "acl", and a version that rises with any change to this file */
    KEY_SIZE = 32,
    PIECE_SIZE = 256 << 10, /* the most data in one message */
    WINDOW = 8,             /* the most pieces that one rank may have waiting at another */
    RENDEZVOUS = MAX_RANKS, /* as a sender or a peer */
};

typedef struct {
    uint8_t bytes[KEY_SIZE];
} Key;

typedef struct {
    char chars[64]; /* a libzmq endpoint */
} Address;

/* The bytes of a HcclRootInfo. */
typedef struct {
    uint32_t protocol;
    Key key;
    Address rendezvous;
} Invitation;

typedef enum {
    MESSAGE_JOIN,    /* to the rendezvous */
    MESSAGE_PRESENT, /* from it: a byte for each rank, which says whether that has joined */
    MESSAGE_ROSTER,  /* from it, once all have: an Arrival for each rank */
    MESSAGE_PIECE,
    MESSAGE_RECEIPT, /* it only carries `taken` */
    MESSAGE_PING,    /* the pong shows that all earlier messages have arrived */
    MESSAGE_PONG,
    MESSAGE_PROBE, /* for a deadlock; the waits so far, as text */
    MESSAGE_ABORT, /* the cause, as text */
    MESSAGE_LEAVE, /* the call that destroyed the communicator, as text */
} MessageType;

typedef struct {
    Address address;
    int32_t process;
    uint32_t size;      /* how many ranks it expects */
    int64_t shelves_fd; /* see shelf.h */
    uint64_t shelves_inode;
} Arrival;

/* What both ends of a transfer must agree on. */
typedef struct {
    uint32_t kind;
    uint32_t type;
    uint32_t operation;
    uint32_t root;
    uint64_t count; /* of the call; 0 for an uneven form */
    uint64_t size;  /* of this transfer, in bytes */
} Terms;

typedef struct {
    char chars[224];
} CallText;

typedef struct {
    uint64_t id;
    uint64_t received; /* the pieces that the sender has had from the receiver */
    uint64_t receipts; /* and the receipts */
    uint32_t hops;
    uint32_t is_host_blocked; /* the sender can do nothing else until the receiver calls */
} Probe;

typedef struct {
    uint32_t protocol;
    uint32_t type;
    Key key;
    uint32_t sender;
    uint16_t sees_shelf; /* the sender can read what the receiver shelves for it */
    uint16_t is_shelved; /* the piece lies there, and the message has no body */
    uint64_t taken;      /* how many of the receiver's pieces the sender has used */
    union {
        Arrival arrival;
        Probe probe;
        struct {
            Terms terms;
            uint64_t offset;
            CallText call;
        } piece;
    };
} Header;

typedef struct Message Message;
struct Message {
    Message *next;
    const char *body;
    size_t size;
    void (*release)(Message *message); /* of a body that libzmq holds; or null */
    _Alignas(16) char frame[64];       /* its zmq_msg_t */
    Header header;
    char bytes[]; /* the body of one that is made here */
};

/* These need no lock. The first copies the body, and gives null when out of memory. */
Message *message_new(MessageType type, const void *body, size_t size);
void message_free(Message *message);
/* Another process wrote it, so it is cut and made printable. */
Text foreign_text(const char *chars, size_t size);
