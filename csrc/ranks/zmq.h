/* The part of libzmq 4 that we use. Its wheel has no header. */
#pragma once

#include "common/support.h"

enum { ZMQ_PAIR = 0, ZMQ_DEALER = 5, ZMQ_ROUTER = 6 };
enum { ZMQ_DONTWAIT = 1, ZMQ_SNDMORE = 2, ZMQ_POLLIN = 1 };
enum {
    ZMQ_SNDBUF = 11,
    ZMQ_LINGER = 17,
    ZMQ_RECONNECT_IVL = 18,
    ZMQ_BACKLOG = 19,
    ZMQ_MAXMSGSIZE = 22,
    ZMQ_SNDHWM = 23,
    ZMQ_LAST_ENDPOINT = 32,
    ZMQ_TCP_KEEPALIVE = 34,
    ZMQ_TCP_KEEPALIVE_CNT = 35,
    ZMQ_TCP_KEEPALIVE_IDLE = 36,
    ZMQ_TCP_KEEPALIVE_INTVL = 37,
    ZMQ_CURVE_SERVER = 47,
    ZMQ_CURVE_PUBLICKEY = 48,
    ZMQ_CURVE_SECRETKEY = 49,
    ZMQ_CURVE_SERVERKEY = 50,
    ZMQ_IPC_FILTER_UID = 59,
    ZMQ_CONNECT_ROUTING_ID = 61,
    ZMQ_CONNECT_TIMEOUT = 79,
};
enum { ZMQ_EVENT_CLOSED = 0x80, ZMQ_EVENT_DISCONNECTED = 0x200 };
enum { ZMQ_KEY_TEXT_SIZE = 41 };

typedef struct {
    void *socket;
    int fd;
    short events;
    short revents;
} ZmqPollItem;

#define ZMQ_FUNCTIONS(FUNCTION)                                                                    \
    FUNCTION(void *, ctx_new, void)                                                                \
    FUNCTION(int, ctx_term, void *context)                                                         \
    FUNCTION(void *, socket, void *context, int type)                                              \
    FUNCTION(int, close, void *socket)                                                             \
    FUNCTION(int, setsockopt, void *socket, int option, const void *value, size_t size)            \
    FUNCTION(int, getsockopt, void *socket, int option, void *value, size_t *size)                 \
    FUNCTION(int, bind, void *socket, const char *endpoint)                                        \
    FUNCTION(int, connect, void *socket, const char *endpoint)                                     \
    FUNCTION(int, socket_monitor, void *socket, const char *endpoint, int events)                  \
    FUNCTION(int, poll, ZmqPollItem *items, int count, long milliseconds)                          \
    FUNCTION(int, send, void *socket, const void *bytes, size_t size, int flags)                   \
    FUNCTION(int, recv, void *socket, void *bytes, size_t size, int flags)                         \
    FUNCTION(int, msg_init, void *frame)                                                           \
    FUNCTION(int, msg_init_data, void *frame, void *bytes, size_t size,                            \
             void (*release)(void *bytes, void *hint), void *hint)                                 \
    FUNCTION(int, msg_send, void *frame, void *socket, int flags)                                  \
    FUNCTION(int, msg_recv, void *frame, void *socket, int flags)                                  \
    FUNCTION(void *, msg_data, void *frame)                                                        \
    FUNCTION(int, msg_close, void *frame)                                                          \
    FUNCTION(char *, z85_encode, char *text, const uint8_t *bytes, size_t size)                    \
    FUNCTION(int, curve_public, char *public_text, const char *secret_text)

#define ZMQ_MEMBER(Result, name, ...) Result (*(name))(__VA_ARGS__);
typedef struct {
    ZMQ_FUNCTIONS(ZMQ_MEMBER)
} Zmq;

/* It is set once libzmq_load has succeeded, which may let go of the lock. */
extern Zmq zmq;
int libzmq_load(void);
