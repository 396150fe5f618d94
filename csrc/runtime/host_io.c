#include "runtime/host_io.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const int FATAL_SIGNALS[] = {SIGPIPE, SIGXFSZ};

IoGuard io_guard_begin(void)
{
    IoGuard guard;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    sigset_t fatal;
    sigemptyset(&fatal);
    for (int i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaddset(&fatal, FATAL_SIGNALS[i]);
    pthread_sigmask(SIG_BLOCK, &fatal, &guard.mask);
    return guard;
}

void io_guard_end(const IoGuard *guard)
{
    const int error = errno;
    sigset_t raised;
    sigemptyset(&raised);
    for (int i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        if (!sigismember(&guard->mask, FATAL_SIGNALS[i]))
            sigaddset(&raised, FATAL_SIGNALS[i]);
    while (sigtimedwait(&raised, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    pthread_setcancelstate(guard->cancel_state, &(int){0});
    errno = error;
}

void print_notice(const char *format, ...)
{
    GUARD_IO;
    char text[4096] = "aclnn-py: ";
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text + strlen(text), sizeof text - strlen(text), format, values);
    va_end(values);
    /* Not through stdio: the host may have trapped with the lock of stderr held. */
    while (write(STDERR_FILENO, text, strlen(text)) < 0 && errno == EINTR)
        continue;
}

OwnFile own_file(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return (OwnFile){.is_open = false};
    return (OwnFile){true, fd, status.st_dev, status.st_ino};
}

bool own_file_is_ours(const OwnFile *file)
{
    const OwnFile now = own_file(file->is_open ? file->fd : -1);
    return now.is_open && now.device == file->device && now.inode == file->inode;
}

void own_file_close(OwnFile *file)
{
    GUARD_IO;
    if (own_file_is_ours(file))
        close(file->fd);
    file->is_open = false;
}
