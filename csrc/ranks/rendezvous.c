/* Where the ranks of one root info learn each other's addresses. It runs in the process that made
 * the root info, which need be no rank, and closes once all have their answer. */
#include <stdlib.h>

#include "ranks/environment.h"
#include "ranks/transport.h"

/* Peers are numbered as they come, since two may claim one rank. */
typedef struct {
    Transport *transport;
    uint32_t size;
    int caller_count;
    struct {
        uint32_t rank;
        bool is_done; /* it has its answer, or is gone */
    } callers[MAX_RANKS];
    bool is_present[MAX_RANKS];
    Arrival roster[MAX_RANKS];
    bool is_complete;
    Text failure;
} Rendezvous;

static void tell(Rendezvous *rendezvous, int caller, MessageType type, const void *body,
                 size_t size)
{
    Message *message = message_new(type, body, size);
    if (!message)
        return;
    message->header.sender = RENDEZVOUS;
    transport_send(rendezvous->transport, caller, message);
}

static void tell_all(Rendezvous *rendezvous, MessageType type, const void *body, size_t size)
{
    for (int caller = 0; caller < rendezvous->caller_count; caller++)
        tell(rendezvous, caller, type, body, size);
}

PRINTF_LIKE(2) static void give_up(Rendezvous *rendezvous, const char *format, ...)
{
    if (rendezvous->is_complete || *rendezvous->failure.chars)
        return;
    va_list values;
    va_start(values, format);
    text_vadd(&rendezvous->failure, format, values);
    va_end(values);
    tell_all(rendezvous, MESSAGE_ABORT, &rendezvous->failure, sizeof(Text));
}

static void admit(Rendezvous *rendezvous, uint32_t rank, const Arrival *arrival)
{
    const int caller = rendezvous->caller_count++;
    rendezvous->callers[caller].rank = rank;
    rendezvous->size = caller == 0 ? arrival->size : rendezvous->size;
    transport_connect(rendezvous->transport, caller, &arrival->address);
    if (rendezvous->is_complete)
        text_add(&rendezvous->failure, "That root info has made its communicator already.");
    if (*rendezvous->failure.chars) {
        tell(rendezvous, caller, MESSAGE_ABORT, &rendezvous->failure, sizeof(Text));
    } else if (arrival->size != rendezvous->size) {
        give_up(rendezvous, "The ranks disagree on nRanks: rank %u gave %u, and rank %u gave %u.",
                rendezvous->callers[0].rank, rendezvous->size, rank, arrival->size);
    } else if (rendezvous->is_present[rank]) {
        give_up(rendezvous, "Processes %d and %d both joined as rank %u.",
                rendezvous->roster[rank].process, arrival->process, rank);
    } else {
        rendezvous->is_present[rank] = true;
        rendezvous->roster[rank] = *arrival;
        rendezvous->is_complete = rendezvous->caller_count == (int)rendezvous->size;
        if (rendezvous->is_complete)
            tell_all(rendezvous, MESSAGE_ROSTER, rendezvous->roster,
                     rendezvous->size * sizeof(Arrival));
        else
            tell_all(rendezvous, MESSAGE_PRESENT, rendezvous->is_present, rendezvous->size);
    }
}

static void finish_with(Rendezvous *rendezvous, int caller)
{
    rendezvous->callers[caller].is_done = true;
    bool is_needed = rendezvous->caller_count < (int)rendezvous->size;
    for (int i = 0; i < rendezvous->caller_count; i++)
        is_needed |= !rendezvous->callers[i].is_done;
    if (is_needed)
        return;
    transport_close(rendezvous->transport, false);
    free(rendezvous);
}

static void receive(void *owner, Message *message)
{
    Rendezvous *rendezvous = owner;
    const Header *header = &message->header;
    int caller = 0;
    while (caller < rendezvous->caller_count && rendezvous->callers[caller].rank != header->sender)
        caller++;
    if (header->type == MESSAGE_JOIN && header->sender < header->arrival.size &&
        header->arrival.size <= MAX_RANKS && rendezvous->caller_count < MAX_RANKS)
        admit(rendezvous, header->sender, &header->arrival);
    else if (header->type == MESSAGE_ABORT)
        give_up(rendezvous, "%s", foreign_text(message->body, message->size).chars);
    else if (header->type == MESSAGE_RECEIPT && rendezvous->is_complete &&
             caller < rendezvous->caller_count)
        finish_with(rendezvous, caller);
    else
        give_up(rendezvous, "A holder of the root info sent a malformed message.");
    message_free(message);
}

static void lose(void *owner, int caller)
{
    Rendezvous *rendezvous = owner;
    give_up(rendezvous, "Rank %u died, or cannot be reached, before all had joined.",
            rendezvous->callers[caller].rank);
    finish_with(rendezvous, caller);
}

int shim_rendezvous_open(HcclRootInfo *root_info)
{
    Invitation invitation = {.protocol = PROTOCOL};
    struct in_addr interface;
    TRY(named_interface(&interface));
    TRY(random_bytes(&invitation.key, sizeof invitation.key));
    Rendezvous *rendezvous = calloc(1, sizeof *rendezvous);
    if (!rendezvous)
        return shim_fail(RULE_HOST_MEMORY, "The host has no memory for a rendezvous.");
    const int status = transport_open(
        &invitation.key, interface, (Recipient){rendezvous, receive, lose}, &rendezvous->transport);
    if (status != ACL_SUCCESS) {
        free(rendezvous);
        return status;
    }
    invitation.rendezvous = *transport_address(rendezvous->transport);
    memset(root_info, 0, sizeof *root_info);
    memcpy(root_info, &invitation, sizeof invitation);
    return ACL_SUCCESS;
}
