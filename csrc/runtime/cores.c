#include "runtime/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "runtime/host_io.h"

/* Empty if it cannot be read. */
static Text file_start(const char *folder, const char *name)
{
    Text path = {""};
    Text text = {""};
    text_add(&path, "%s/%s", folder, name);
    FILE *file = fopen(path.chars, "re");
    if (file) {
        text.chars[fread(text.chars, 1, sizeof text.chars - 1, file)] = '\0';
        (void)fclose(file);
    }
    return text;
}

/* Version 2 has both numbers in one file, and version 1 in two. "max" and -1 mean no quota. */
static int64_t quota_in(const char *folder)
{
    Text both = file_start(folder, "cpu.max");
    if (!*both.chars)
        text_add(&both, "%s %s", file_start(folder, "cpu.cfs_quota_us").chars,
                 file_start(folder, "cpu.cfs_period_us").chars);
    char *rest = NULL;
    const int64_t quota = strtoll(both.chars, &rest, 10);
    const int64_t period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? ceil_div(quota, period) : INT_MAX;
}

/* A quota binds all below it, and a container may see only the top of its path. */
static int64_t quota_above(const char *root, const char *mount, const char *path)
{
    Text folder = {""};
    text_add(&folder, "%s%s", root, mount);
    char *below = folder.chars + strlen(folder.chars);
    text_add(&folder, "%.*s", (int)strcspn(path, "\n"), path);
    int64_t quota = quota_in(folder.chars);
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        quota = min_i64(quota, quota_in(folder.chars));
    }
    return quota;
}

int cores_quota(const char *root)
{
    Text path = {""};
    text_add(&path, "%s/proc/self/cgroup", root);
    FILE *file = fopen(path.chars, "re");
    if (!file)
        return INT_MAX;
    int64_t quota = INT_MAX;
    for (Text line; fgets(line.chars, sizeof line.chars, file);) { /* "id:controllers:path" */
        const char *version_1 = strstr(line.chars, ":cpu:");
        version_1 = version_1 ? version_1 : strstr(line.chars, ":cpu,");
        const char *own = strchr(line.chars, '/');
        if (own && (version_1 || strncmp(line.chars, "0::", 3) == 0))
            quota = min_i64(
                quota, quota_above(root, version_1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup", own));
    }
    (void)fclose(file);
    return (int)quota;
}

static int allowed_to(pid_t process)
{
    cpu_set_t cpus;
    return sched_getaffinity(process, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

/* A launcher may have bound each rank to its share already, so it is the launcher's that are cut.
 */
int cores_for_each(int ranks)
{
    GUARD_IO;
    const int64_t own = allowed_to(0);
    const int64_t shared = min_i64(max_i64(own, allowed_to(getppid())), cores_quota(""));
    return (int)max_i64(min_i64(own, shared / ranks), 1);
}
