#include "runtime/listener.h"

#define DEFINE_EVENT(name, ...) Listener *name##_listeners;
EVENTS(DEFINE_EVENT)

AttachmentSizes attachment_sizes;

void listener_add(Listener **list, Listener *listener)
{
    while (*list && strcmp((*list)->file, listener->file) < 0)
        list = &(*list)->next;
    listener->next = *list;
    *list = listener;
}
