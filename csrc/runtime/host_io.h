/* Input and output inside another's process, which must not be harmed by it. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "common/support.h"

typedef struct {
    sigset_t mask;
    int cancel_state;
} IoGuard;

IoGuard io_guard_begin(void);
void io_guard_end(const IoGuard *guard);

/* Until its block ends, the thread cannot be cancelled with the lock held, and a closed pipe or
 * `ulimit -f` gives an error instead of a fatal signal. */
#define GUARD_IO                                                                                   \
    __attribute__((unused, cleanup(io_guard_end))) const IoGuard io_guard = io_guard_begin()

/* Prints "aclnn-py: " and the text on stderr. */
PRINTF_LIKE(1) void print_notice(const char *format, ...);

/* A descriptor of ours. A daemon closes them all, and the number then goes to a file of its own. */
typedef struct {
    bool is_open;
    int fd;
    dev_t device;
    ino_t inode;
} OwnFile;

/* A negative descriptor gives one that is not open. */
OwnFile own_file(int fd);
bool own_file_is_ours(const OwnFile *file);
void own_file_close(OwnFile *file);
