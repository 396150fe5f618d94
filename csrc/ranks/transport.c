#include "ranks/transport.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "ranks/zmq.h"
#include "runtime/host_io.h"

enum {
    LINGER_MS = 1000,
    /* A peer's last words come by another connection than the one whose end we see. */
    LAST_WORDS_NS = 100000000,
    OWN_DESCRIPTORS = 16,
};

static const char LOCAL[] = "ipc://@aclnn-py-";
static const char NETWORKED[] = "tcp://";
static const char MONITOR[] = "inproc://monitor";

typedef struct {
    Address address;
    int64_t lost_at; /* when to say so: 0 while it is connected, and NEVER once that was said */
} Link;

struct Transport {
    Transport *next;
    Key key;
    Address address;
    Recipient recipient;
    void *context;
    void *inbox;   /* these two are the thread's */
    void *monitor; /* of the outbox */
    void *outbox;  /* it is used under the lock */
    int doorbell;
    bool is_closed;
    bool is_awaited; /* someone will join the thread */
    bool has_refused;
    pthread_t thread;
    Link links[RENDEZVOUS + 1];
};

static Transport *transports;

int random_bytes(void *bytes, size_t size)
{
    if (getentropy(bytes, size) != 0)
        return shim_fail(RULE_HCCL_UNAVAILABLE, "There are no random bytes: %s.", strerror(errno));
    return ACL_SUCCESS;
}

int require_descriptors(int count)
{
    GUARD_IO;
    int trials[OWN_DESCRIPTORS + 2 * MAX_RANKS];
    int opened = 0;
    while (opened < count && opened < COUNT_OF(trials) &&
           (trials[opened] = eventfd(0, EFD_CLOEXEC)) >= 0)
        opened++;
    for (int i = 0; i < opened; i++)
        close(trials[i]);
    if (opened < count)
        return shim_fail(RULE_HCCL_UNAVAILABLE,
                         "The group needs %d more open files, and %d are left: raise ulimit -n.",
                         count, opened);
    return ACL_SUCCESS;
}

bool address_is_networked(const Address *address)
{
    return strncmp(address->chars, NETWORKED, strlen(NETWORKED)) == 0;
}

bool addresses_share_a_machine(const Address *a, const Address *b)
{
    const char *port = memrchr(a->chars, ':', sizeof a->chars);
    return port && strncmp(a->chars, b->chars, (size_t)(port - a->chars) + 1) == 0;
}

const Address *transport_address(const Transport *transport)
{
    return &transport->address;
}

static void release_frame(Message *message)
{
    zmq.msg_close(message->frame);
}

static bool has_key(const Transport *transport, const Header *header)
{
    unsigned difference = 0; /* with no early exit, whose timing would give the key away */
    for (int i = 0; i < KEY_SIZE; i++)
        difference |= transport->key.bytes[i] ^ header->key.bytes[i];
    return difference == 0 && header->protocol == PROTOCOL;
}

static void hand_over(Transport *transport, Message *message, size_t size)
{
    const char *bytes = zmq.msg_data(message->frame);
    const bool has_header = size >= sizeof(Header);
    if (has_header) {
        memcpy(&message->header, bytes, sizeof(Header));
        message->body = bytes + sizeof(Header);
        message->size = size - sizeof(Header);
    }
    shim_lock();
    if (!has_header || !has_key(transport, &message->header)) {
        if (!transport->has_refused)
            print_notice("A message to %s was refused: it is from no rank of the group.\n",
                         transport->address.chars);
        transport->has_refused = true;
    } else if (!transport->is_closed) {
        transport->recipient.received(transport->recipient.owner, message);
        message = NULL;
    }
    shim_unlock();
    message_free(message);
}

/* Only so many at a time, so that a flood hides nothing else. */
static void take_messages(Transport *transport)
{
    for (int i = 0; i < WINDOW * MAX_RANKS; i++) {
        Message *message = message_new(MESSAGE_RECEIPT, NULL, 0);
        if (!message)
            return;
        zmq.msg_init(message->frame);
        message->release = release_frame;
        const int size = zmq.msg_recv(message->frame, transport->inbox, ZMQ_DONTWAIT);
        if (size < 0) {
            message_free(message);
            return;
        }
        hand_over(transport, message, (size_t)size);
    }
}

/* An event is two frames, and the second is the address. Each that we ask for is an end. */
static void take_events(Transport *transport)
{
    for (char event[8]; zmq.recv(transport->monitor, event, sizeof event, ZMQ_DONTWAIT) >= 0;) {
        Address address = {""};
        zmq.recv(transport->monitor, address.chars, sizeof address.chars - 1, 0);
        shim_lock();
        for (Link *link = transport->links; link <= &transport->links[RENDEZVOUS]; link++)
            if (link->lost_at == 0 && strcmp(link->address.chars, address.chars) == 0)
                link->lost_at = clock_now() + LAST_WORDS_NS;
        shim_unlock();
    }
}

/* Returns the milliseconds until the next is due, or -1. */
static long announce_losses(Transport *transport)
{
    const int64_t now = clock_now();
    int64_t next = NEVER;
    for (int peer = 0; peer <= RENDEZVOUS && !transport->is_closed; peer++) {
        Link *link = &transport->links[peer];
        if (link->lost_at != 0 && link->lost_at <= now) {
            link->lost_at = NEVER;
            transport->recipient.lost(transport->recipient.owner, peer);
        }
        next = link->lost_at != 0 ? min_i64(next, link->lost_at) : next;
    }
    return next == NEVER ? -1 : ceil_div(next - now, 1000000);
}

static void shut(Transport *transport)
{
    void *sockets[] = {transport->outbox, transport->monitor, transport->inbox};
    if (transport->outbox)
        zmq.socket_monitor(transport->outbox, NULL, 0);
    for (int i = 0; i < COUNT_OF(sockets); i++)
        if (sockets[i])
            zmq.close(sockets[i]);
    while (transport->context && zmq.ctx_term(transport->context) != 0 && errno == EINTR)
        continue;
    if (transport->doorbell >= 0)
        close(transport->doorbell);
}

static void *serve(void *context)
{
    Transport *transport = context;
    pthread_setname_np(pthread_self(), "aclnn-ranks");
    long sleep_ms = -1;
    for (bool is_closed = false; !is_closed;) {
        ZmqPollItem items[] = {{transport->inbox, -1, ZMQ_POLLIN, 0},
                               {transport->monitor, -1, ZMQ_POLLIN, 0},
                               {NULL, transport->doorbell, ZMQ_POLLIN, 0}};
        zmq.poll(items, COUNT_OF(items), sleep_ms);
        take_messages(transport);
        if (sleep_ms < 0 && !items[1].revents && !items[2].revents)
            continue;
        take_events(transport);
        eventfd_read(transport->doorbell, &(eventfd_t){0});
        shim_lock();
        sleep_ms = announce_losses(transport);
        is_closed = transport->is_closed;
        shim_unlock();
    }
    shut(transport);
    shim_lock();
    Transport **link = &transports;
    while (*link != transport)
        link = &(*link)->next;
    *link = transport->next;
    if (!transport->is_awaited)
        pthread_detach(pthread_self());
    free(transport);
    shim_unlock();
    return NULL;
}

static bool set_number(void *socket, int option, int value)
{
    return zmq.setsockopt(socket, option, &value, sizeof value) == 0;
}

/* All ranks share one pair of keys. CURVE never sends a server's public key, and no client gets
 * through the handshake without it. Keep-alives notice a machine that is gone; its kernel answers
 * them, so a rank that a debugger has stopped is not taken for dead. */
static bool listen_on_network(Transport *transport, struct in_addr interface)
{
    char secret[ZMQ_KEY_TEXT_SIZE];
    char public[ZMQ_KEY_TEXT_SIZE];
    char number[INET_ADDRSTRLEN];
    void *inbox = transport->inbox;
    void *outbox = transport->outbox;
    Address *address = &transport->address;
    zmq.z85_encode(secret, transport->key.bytes, KEY_SIZE);
    (void)snprintf(address->chars, sizeof address->chars, "%s%s:*", NETWORKED,
                   inet_ntop(AF_INET, &interface, number, sizeof number));
    return zmq.curve_public(public, secret) == 0 && set_number(inbox, ZMQ_CURVE_SERVER, 1) &&
           zmq.setsockopt(inbox, ZMQ_CURVE_SECRETKEY, secret, sizeof secret) == 0 &&
           zmq.setsockopt(outbox, ZMQ_CURVE_SECRETKEY, secret, sizeof secret) == 0 &&
           zmq.setsockopt(outbox, ZMQ_CURVE_PUBLICKEY, public, sizeof public) == 0 &&
           zmq.setsockopt(outbox, ZMQ_CURVE_SERVERKEY, public, sizeof public) == 0 &&
           set_number(outbox, ZMQ_CONNECT_TIMEOUT, 8000) &&
           set_number(outbox, ZMQ_TCP_KEEPALIVE, 1) &&
           set_number(outbox, ZMQ_TCP_KEEPALIVE_IDLE, 2) &&
           set_number(outbox, ZMQ_TCP_KEEPALIVE_INTVL, 1) &&
           set_number(outbox, ZMQ_TCP_KEEPALIVE_CNT, 6) && zmq.bind(inbox, address->chars) == 0 &&
           zmq.getsockopt(inbox, ZMQ_LAST_ENDPOINT, address, &(size_t){sizeof *address}) == 0;
}

static bool listen_locally(Transport *transport, const uint64_t name[2])
{
    const uid_t user = geteuid();
    (void)snprintf(transport->address.chars, sizeof transport->address.chars,
                   "%s%016" PRIx64 "%016" PRIx64, LOCAL, name[0], name[1]);
    return zmq.setsockopt(transport->inbox, ZMQ_IPC_FILTER_UID, &user, sizeof user) == 0 &&
           set_number(transport->outbox, ZMQ_SNDBUF, 2 * PIECE_SIZE) &&
           zmq.bind(transport->inbox, transport->address.chars) == 0;
}

/* The window bounds what is unsent, so the outbox needs no limit of its own. A rank that is gone
 * does not come back, so nothing connects twice. */
static bool make_sockets(Transport *transport)
{
    const int64_t largest = sizeof(Header) + PIECE_SIZE + 64; /* CURVE adds 33 bytes */
    transport->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    void *context = transport->context = transport->doorbell >= 0 ? zmq.ctx_new() : NULL;
    void *inbox = transport->inbox = context ? zmq.socket(context, ZMQ_DEALER) : NULL;
    void *outbox = transport->outbox = inbox ? zmq.socket(context, ZMQ_ROUTER) : NULL;
    void *monitor = transport->monitor = outbox ? zmq.socket(context, ZMQ_PAIR) : NULL;
    return monitor && set_number(inbox, ZMQ_LINGER, 0) && set_number(monitor, ZMQ_LINGER, 0) &&
           set_number(inbox, ZMQ_BACKLOG, 2 * MAX_RANKS) &&
           zmq.setsockopt(inbox, ZMQ_MAXMSGSIZE, &largest, sizeof largest) == 0 &&
           zmq.setsockopt(outbox, ZMQ_MAXMSGSIZE, &largest, sizeof largest) == 0 &&
           set_number(outbox, ZMQ_LINGER, LINGER_MS) && set_number(outbox, ZMQ_SNDHWM, 0) &&
           set_number(outbox, ZMQ_RECONNECT_IVL, -1) &&
           zmq.socket_monitor(outbox, MONITOR, ZMQ_EVENT_CLOSED | ZMQ_EVENT_DISCONNECTED) == 0 &&
           zmq.connect(monitor, MONITOR) == 0;
}

int transport_open(const Key *key, struct in_addr interface, Recipient recipient,
                   Transport **transport)
{
    GUARD_IO;
    uint64_t name[2];
    TRY(libzmq_load());
    TRY(random_bytes(name, sizeof name));
    TRY(require_descriptors(OWN_DESCRIPTORS));
    Transport *opened = calloc(1, sizeof *opened);
    if (!opened)
        return shim_fail(RULE_HOST_MEMORY, "The host has no memory for a connection.");
    opened->key = *key;
    opened->recipient = recipient;
    if (make_sockets(opened) &&
        (interface.s_addr ? listen_on_network(opened, interface) : listen_locally(opened, name)) &&
        shim_thread_start(&opened->thread, serve, opened)) {
        opened->next = transports;
        *transport = transports = opened;
        return ACL_SUCCESS;
    }
    const int status = shim_fail(RULE_HCCL_UNAVAILABLE, "It cannot listen at %s: %s.",
                                 opened->address.chars, strerror(errno));
    shut(opened);
    free(opened);
    return status;
}

/* A routing id must not start with a zero byte. */
static uint32_t routing_id(int peer)
{
    return (uint32_t)peer << 8 | 1;
}

static bool is_acceptable(const Transport *transport, const Address *address)
{
    const char *scheme = address_is_networked(&transport->address) ? NETWORKED : LOCAL;
    const size_t length = strnlen(address->chars, sizeof address->chars);
    return length < sizeof address->chars && strncmp(address->chars, scheme, strlen(scheme)) == 0 &&
           strlen(scheme) + strspn(address->chars + strlen(scheme),
                                   scheme == LOCAL ? "0123456789abcdef" : "0123456789.:") ==
               length;
}

void transport_connect(Transport *transport, int peer, const Address *address)
{
    GUARD_IO;
    const uint32_t id = routing_id(peer);
    if (is_acceptable(transport, address) &&
        zmq.setsockopt(transport->outbox, ZMQ_CONNECT_ROUTING_ID, &id, sizeof id) == 0 &&
        zmq.connect(transport->outbox, address->chars) == 0) {
        transport->links[peer].address = *address;
        return;
    }
    transport->links[peer].lost_at = clock_now();
    eventfd_write(transport->doorbell, 1);
}

static void release_sent(void *bytes, void *message)
{
    (void)bytes;
    free(message);
}

/* The outbox drops what is for a peer that it has lost. */
void transport_send(Transport *transport, int peer, Message *message)
{
    const uint32_t id = routing_id(peer);
    _Alignas(16) char frame[sizeof message->frame];
    message->header.key = transport->key;
    if (zmq.msg_init_data(frame, &message->header, sizeof(Header) + message->size, release_sent,
                          message) != 0) {
        free(message);
        return;
    }
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (zmq.send(transport->outbox, &id, sizeof id, ZMQ_SNDMORE) < 0 && errno == EINTR)
        continue;
    while (zmq.msg_send(frame, transport->outbox, 0) < 0 && errno == EINTR)
        continue;
    zmq.msg_close(frame);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void transport_close(Transport *transport, bool wait)
{
    GUARD_IO;
    const pthread_t thread = transport->thread;
    transport->is_closed = true;
    transport->is_awaited = wait;
    eventfd_write(transport->doorbell, 1);
    if (!wait)
        return;
    shim_unlock();
    pthread_join(thread, NULL);
    shim_lock();
}

/* A listening socket, and each that it accepted, has the transport's address as its own. */
static bool is_ours(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in networked;
    } name;
    memset(&name, 0, sizeof name);
    if (getsockname(fd, &name.any, &(socklen_t){sizeof name - 2}) != 0)
        return false;
    Text address = {""};
    char number[INET_ADDRSTRLEN];
    if (name.any.sa_family == AF_INET)
        text_add(&address, "%s%s:%d", NETWORKED,
                 inet_ntop(AF_INET, &name.networked.sin_addr, number, sizeof number),
                 ntohs(name.networked.sin_port));
    else if (name.any.sa_family == AF_UNIX)
        text_add(&address, "ipc://@%s", name.local.sun_path + 1);
    const Transport *transport = transports;
    while (transport && strcmp(transport->address.chars, address.chars) != 0)
        transport = transport->next;
    return transport != NULL;
}

/* Or else the workers of a data loader would keep a dead rank's connections open. */
static void close_in_child(void)
{
    DIR *files = transports ? opendir("/proc/self/fd") : NULL;
    if (!files)
        return;
    for (const struct dirent *file; (file = readdir(files));) {
        const int fd = (int)strtol(file->d_name, NULL, 10);
        if (is_ours(fd))
            close(fd);
    }
    closedir(files);
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, close_in_child);
}
