/* Between ranks of one machine, a large piece lies in shared memory and its message only points to
 * it. Copying it through the kernel took twice as long as PyTorch's gloo takes.
 *
 * A rank has one file in memory, with no name. It holds a shelf for each peer, and a shelf has a
 * place for each piece of the window. A peer that cannot open it gets its pieces in messages. */
#pragma once

#include "ranks/message.h"

enum { SHELF_SIZE = WINDOW * PIECE_SIZE, SMALLEST_SHELVED = 16 << 10 };

static inline size_t shelf_place(uint64_t piece)
{
    return piece % WINDOW * PIECE_SIZE;
}

/* Fills in those fields of the arrival. Both return null if it cannot be done. */
char *shelves_new(int count, Arrival *own);
const char *shelf_of_peer(const Arrival *peer, int rank);
/* It takes null too. */
void shelves_unmap(const char *shelves, int count);
