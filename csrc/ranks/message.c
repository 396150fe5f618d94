#include "ranks/message.h"

#include <stdlib.h>

_Static_assert(offsetof(Message, bytes) == offsetof(Message, header) + sizeof(Header),
               "the two are sent as one block");
_Static_assert(sizeof(Invitation) <= sizeof(HcclRootInfo), "the root info holds it");

Message *message_new(MessageType type, const void *body, size_t size)
{
    Message *message = malloc(sizeof *message + size);
    if (!message)
        return NULL;
    memset(message, 0, sizeof *message);
    message->header.protocol = PROTOCOL;
    message->header.type = type;
    message->body = message->bytes;
    message->size = size;
    if (size > 0)
        memcpy(message->bytes, body, size);
    return message;
}

void message_free(Message *message)
{
    if (message && message->release)
        message->release(message);
    free(message);
}

Text foreign_text(const char *chars, size_t size)
{
    Text text = {""};
    for (size_t i = 0; i < size && i < sizeof text.chars - 1 && chars[i]; i++)
        text.chars[i] = (char)((unsigned char)chars[i] < ' ' || chars[i] == 0x7f ? ' ' : chars[i]);
    return text;
}
