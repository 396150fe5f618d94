#include "runtime/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/host_io.h"
#include "runtime/stack.h"

enum { POOL_SIZE = 1 << 19, MAX_TEXTS = 1 << 13, MAX_PLACES = 1 << 11 };

const char *text_intern(const char *text, size_t length)
{
    static char pool[POOL_SIZE];
    static size_t used;
    static const char *table[2 * MAX_TEXTS];
    static int count;
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (unsigned char)text[i];
    size_t at = hash % COUNT_OF(table);
    for (; table[at]; at = (at + 1) % COUNT_OF(table))
        if (strncmp(table[at], text, length) == 0 && !table[at][length])
            return table[at];
    if (count == MAX_TEXTS || length >= POOL_SIZE - used)
        return NULL;
    count++;
    table[at] = memcpy(pool + used, text, length);
    used += length + 1;
    return table[at];
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static ModuleRole role_of(const char *path, const char *name)
{
    static const char *const SYSTEM[] = {"libc.so",   "ld-linux",     "libpthread",  "libstdc++",
                                         "libasan",   "libtsan",      "libpython",   "_ctypes",
                                         "libopapi.", "libascendcl.", "libnnopbase."};
    if (starts_with(name, "libffi") || starts_with(name, "_cffi_backend"))
        return MODULE_FFI;
    if (strstr(path, "/_aclnn_native/calls."))
        return MODULE_BINDING;
    for (int i = 0; i < COUNT_OF(SYSTEM); i++)
        if (starts_with(name, SYSTEM[i]))
            return MODULE_SYSTEM;
    return !*path && process_has_python() && starts_with(name, "python") ? MODULE_SYSTEM
                                                                         : MODULE_USER;
}

static int match_module(struct dl_phdr_info *candidate, size_t size, void *context)
{
    (void)size;
    Module *module = context; /* its offset is still the address */
    const uintptr_t offset = module->offset - candidate->dlpi_addr;
    for (int i = 0; i < candidate->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &candidate->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz)
            continue;
        const char *path = candidate->dlpi_name;
        const char *name = basename(*path ? path : program_invocation_name);
        *module = (Module){path, name, offset, role_of(path, name)};
        return 1;
    }
    return 0;
}

/* Not dladdr, whose lock a thread may hold while its constructors wait for ours. */
Module module_of(uintptr_t address)
{
    Module module = {.offset = address, .role = MODULE_SYSTEM};
    dl_iterate_phdr(match_module, &module);
    return module;
}

/* What addr2line has said of an address. */
typedef struct {
    const char *path; /* interned */
    uintptr_t offset;
    const char *lines; /* null until it was asked */
} Place;

static Place *place_of(uintptr_t address)
{
    static Place places[2 * MAX_PLACES];
    static int count;
    const Module module = module_of(address);
    const char *path = module.path ? text_intern(module.path, strlen(module.path)) : NULL;
    if (!path)
        return NULL;
    size_t at = module.offset % COUNT_OF(places);
    for (; places[at].path; at = (at + 1) % COUNT_OF(places))
        if (places[at].path == path && places[at].offset == module.offset)
            return &places[at];
    if (count == MAX_PLACES)
        return NULL;
    count++;
    places[at] = (Place){path, module.offset, NULL};
    return &places[at];
}

typedef struct {
    char *const *words;
    int output;
} Command;

static int run_and_wait(void *argument)
{
    const Command *command = argument;
    char *const environment[] = {"LC_ALL=C", NULL};
    pid_t child = 0;
    if (dup2(command->output, STDOUT_FILENO) >= 0 &&
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) >= 0 &&
        posix_spawnp(&child, command->words[0], NULL, NULL, command->words, environment) == 0)
        waitpid(child, NULL, 0);
    return 0;
}

/* By a name that sanitizers do not intercept: they would take it for a fork. */
int plain_clone(int (*body)(void *), void *stack, int flags, void *argument,
                ...) __asm__("__clone");

/* The host must neither get a SIGCHLD nor reap a child that it never made. A clone that sends no
 * signal is invisible to both as long as it does not exec, and so it stands in between. */
static void run_unseen(Command *command)
{
    _Alignas(16) static char stack[1 << 18];
    sigset_t all;
    sigset_t host;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &host);
    const pid_t between =
        plain_clone(run_and_wait, stack + sizeof stack, CLONE_VM | CLONE_VFORK, command);
    if (between > 0)
        waitpid(between, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &host, NULL);
}

static bool is_users_line(const char *line)
{
    const char *number = strrchr(line, ':');
    return number && number[1] >= '1' && number[1] <= '9' && !starts_with(line, "/usr/include/") &&
           !starts_with(line, "/usr/lib/gcc/");
}

/* Each address comes back on a line of its own, and then its source lines. */
static void take_answers(char *answers, Place *const *asked, int count)
{
    static char kept[2048];
    size_t length = 0;
    int at = -1;
    for (char *rest = NULL, *line = strtok_r(answers, "\n", &rest); at < count;
         line = strtok_r(NULL, "\n", &rest)) {
        if (!line || starts_with(line, "0x")) {
            const char *lines = at >= 0 ? text_intern(kept, length) : NULL;
            if (lines)
                asked[at]->lines = lines;
            length = 0;
            at++;
        } else if (is_users_line(line)) {
            const char *note = strstr(line, " (discriminator");
            const size_t size = note ? (size_t)(note - line) : strlen(line);
            if (size + 1 < sizeof kept - length)
                length += (size_t)sprintf(kept + length, "%.*s\n", (int)size, line);
        }
    }
}

static void ask_addr2line(Place *const *asked, int count)
{
    enum { FIXED_WORDS = 4 };
    static char answers[1 << 15];
    char program[32];
    char offsets[MAX_NATIVE_FRAMES][24];
    (void)snprintf(program, sizeof program, "/proc/%d/exe", getpid());
    char *words[FIXED_WORDS + MAX_NATIVE_FRAMES + 1] = {
        "addr2line", "-ai", "-e", *asked[0]->path ? (char *)asked[0]->path : program};
    for (int i = 0; i < count; i++) {
        (void)snprintf(offsets[i], sizeof offsets[i], "0x%" PRIxPTR, asked[i]->offset);
        words[FIXED_WORDS + i] = offsets[i];
    }
    GUARD_IO;
    Command command = {words, getauxval(AT_SECURE) ? -1 : memfd_create("aclnn-lines", MFD_CLOEXEC)};
    if (command.output < 0)
        return;
    run_unseen(&command);
    answers[max_i64(pread(command.output, answers, sizeof answers - 1, 0), 0)] = '\0';
    close(command.output);
    take_answers(answers, asked, count);
}

void source_lines_find(const uintptr_t *addresses, int count, const char **lines)
{
    Place *places[MAX_NATIVE_FRAMES];
    for (int i = 0; i < count; i++)
        places[i] = place_of(addresses[i]);
    for (int i = 0; i < count; i++) {
        Place *asked[MAX_NATIVE_FRAMES];
        int asked_count = 0;
        for (int k = i; places[i] && k < count; k++) {
            if (places[k] && places[k]->path == places[i]->path && !places[k]->lines) {
                places[k]->lines = "";
                asked[asked_count++] = places[k];
            }
        }
        if (asked_count > 0)
            ask_addr2line(asked, asked_count);
        lines[i] = places[i] ? places[i]->lines : "";
    }
}
