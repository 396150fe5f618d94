/* One end of a group's traffic, over libzmq. It listens at one address, connects to each peer's,
 * and has a thread that takes what arrives.
 *
 * On one machine the address is an abstract Unix socket, which is no file and admits only our own
 * user. On a network, CURVE admits only holders of the key, and encrypts. */
#pragma once

#include <netinet/in.h>

#include "ranks/message.h"

typedef struct Transport Transport;

/* Its thread calls these under the lock, until it is closed. */
typedef struct {
    void *owner;
    /* The message has the group's key, and becomes the owner's. */
    void (*received)(void *owner, Message *message);
    /* The connection was refused, or has ended. */
    void (*lost)(void *owner, int peer);
} Recipient;

/* Interface 0 stands for this machine alone. The lock may be let go. */
int transport_open(const Key *key, struct in_addr interface, Recipient recipient,
                   Transport **transport);
const Address *transport_address(const Transport *transport);
bool address_is_networked(const Address *address);
bool addresses_share_a_machine(const Address *a, const Address *b);

/* `peer` is at most RENDEZVOUS. An address of the wrong form counts as lost. */
void transport_connect(Transport *transport, int peer, const Address *address);
/* It never blocks, and takes the message over. */
void transport_send(Transport *transport, int peer, Message *message);
/* What is unsent still gets a moment. With `wait`, the lock is let go until the sockets are shut.
 */
void transport_close(Transport *transport, bool wait);

/* Fails unless that many more descriptors can be opened, since libzmq would abort. */
int require_descriptors(int count);
int random_bytes(void *bytes, size_t size);
