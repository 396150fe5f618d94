#include "ranks/shelf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host_io.h"

char *shelves_new(int count, Arrival *own)
{
    GUARD_IO;
    const size_t size = (size_t)count * SHELF_SIZE;
    const int fd = memfd_create("aclnn-py", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct stat status;
    char *shelves = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
        fstat(fd, &status) == 0)
        shelves = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shelves == MAP_FAILED) {
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    own->shelves_fd = fd;
    own->shelves_inode = status.st_ino;
    return shelves;
}

/* Only the same user may follow the link. In another container the number may mean another process,
 * so the inode must match. The seal shows that the file cannot shrink under a reader. */
const char *shelf_of_peer(const Arrival *peer, int rank)
{
    GUARD_IO;
    const off_t offset = (off_t)rank * SHELF_SIZE;
    Text path = {""};
    text_add(&path, "/proc/%d/fd/%" PRId64, peer->process, peer->shelves_fd);
    struct stat status;
    if (stat(path.chars, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != peer->shelves_inode || status.st_size < offset + SHELF_SIZE)
        return NULL;
    const int fd = open(path.chars, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    const int seals = fcntl(fd, F_GET_SEALS);
    const char *shelf = seals > 0 && (seals & F_SEAL_SHRINK)
                            ? mmap(NULL, SHELF_SIZE, PROT_READ, MAP_SHARED, fd, offset)
                            : MAP_FAILED;
    close(fd);
    return shelf == MAP_FAILED ? NULL : shelf;
}

void shelves_unmap(const char *shelves, int count)
{
    if (shelves)
        munmap((void *)shelves, (size_t)count * SHELF_SIZE);
}
