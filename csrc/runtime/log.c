#include "runtime/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host_io.h"

static struct {
    char *path; /* absolute, since the program may change its directory; null if closed */
    OwnFile file;
    bool has_complained;
} logs[LOG_COUNT];

static const char *const NAMES[LOG_COUNT] = {"trace", "file of findings", "list of findings"};

static OwnFile open_to_append(const char *path)
{
    return own_file(open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
}

static bool holds_something_else(const char *path)
{
    static const char START[] = "{\"v\":";
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    /* A log that is sent to the program's own output stands among whatever else is there. */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (own_file_is_ours(&(OwnFile){true, fd, status.st_dev, status.st_ino}))
            return false;
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char first[sizeof START - 1];
    const size_t length = fread(first, 1, sizeof first, file);
    (void)fclose(file);
    return memcmp(first, START, length) != 0;
}

bool log_open(Log log, const char *path, Text *why)
{
    GUARD_IO;
    if (*path && holds_something_else(path)) {
        text_add(why, "That file is no %s, and would be damaged.", NAMES[log]);
        return false;
    }
    const OwnFile file = *path ? open_to_append(path) : own_file(-1);
    if (*path && !file.is_open) {
        text_add(why, "It cannot be written: %s.", strerror(errno));
        return false;
    }
    own_file_close(&logs[log].file);
    free(logs[log].path);
    logs[log].path = *path ? realpath(path, NULL) : NULL;
    logs[log].file = file;
    logs[log].has_complained = false;
    return true;
}

bool log_is_open(Log log)
{
    return logs[log].file.is_open || logs[log].path;
}

static int write_all(Log log, const char *line, size_t length)
{
    OwnFile *file = &logs[log].file;
    if (!own_file_is_ours(file))
        *file = logs[log].path ? open_to_append(logs[log].path) : own_file(-1);
    if (!file->is_open)
        return EBADF;
    for (size_t done = 0; done < length;) {
        const ssize_t count = write(file->fd, line + done, length - done);
        if (count < 0 && errno != EINTR)
            return errno;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

void log_append(Log log, const char *line, size_t length)
{
    if (!log_is_open(log))
        return;
    GUARD_IO;
    const int error = line ? write_all(log, line, length) : ENOMEM;
    if (error && !logs[log].has_complained)
        print_notice("The %s is incomplete: %s.\n", NAMES[log], strerror(error));
    logs[log].has_complained |= error != 0;
}

void log_leave_marker(Log log, const char *name)
{
    const char *path = logs[log].path;
    if (!path)
        return;
    Text marker = {""};
    text_add(&marker, "%.*s/%s.%d", (int)(strrchr(path, '/') - path), path, name, getpid());
    (void)mknod(marker.chars, S_IFREG | 0666, 0);
}
