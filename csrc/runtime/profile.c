/* Reads the whitelists that `aclnn check --save-profile` measured: see docs/checking.md. */
#include <errno.h>
#include <stdlib.h>

#include "runtime/call.h"
#include "runtime/settings.h"

enum { FORMAT_VERSION = 1, NAME_SIZE = 160, LINE_SIZE = 2048, MAX_LINES = 100000 };

typedef struct {
    char name[NAME_SIZE]; /* "Operator.parameter" */
    DtypeSet dtypes;
} Entry;

struct Profile {
    size_t count;
    size_t capacity;
    Entry entries[]; /* sorted by name */
};

static const char BLANKS[] = " \t\r\n";

static int compare_entries(const void *a, const void *b)
{
    return strcasecmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

static bool read_header(const char *word, char **rest, Text *why)
{
    const char *version = strtok_r(NULL, BLANKS, rest);
    if (strcasecmp(word, "aclnn-profile") != 0 || !version) {
        text_add(why, "It is no profile: it does not start with \"aclnn-profile 1\".");
        return false;
    }
    if (strtol(version, NULL, 10) != FORMAT_VERSION) {
        text_add(why, "It has format version %.20s, and this release reads %d. Upgrade aclnn-py.",
                 version, FORMAT_VERSION);
        return false;
    }
    return true;
}

static bool read_entry(Profile **profile, const char *name, char **rest, Text *why)
{
    Entry entry = {{0}, 0};
    (void)snprintf(entry.name, sizeof entry.name, "%s", name);
    for (const char *word; (word = strtok_r(NULL, BLANKS, rest));) {
        int dtype = 0;
        while (dtype < DTYPE_LIMIT && strcasecmp(word, dtype_name(dtype) + strlen("DT_")) != 0)
            dtype++;
        if (dtype == DTYPE_LIMIT) {
            text_add(why, "%.80s has the unknown dtype %.40s.", name, word);
            return false;
        }
        entry.dtypes |= UINT64_C(1) << dtype;
    }
    if ((*profile)->count == (*profile)->capacity) {
        const size_t capacity = 2 * (*profile)->capacity + 64;
        Profile *grown =
            shim_realloc_permanent(*profile, sizeof(Profile) + capacity * sizeof(Entry));
        if (!grown) {
            text_add(why, "The host is out of memory.");
            return false;
        }
        grown->capacity = capacity;
        *profile = grown;
    }
    (*profile)->entries[(*profile)->count++] = entry;
    return true;
}

static bool read_lines(FILE *file, Profile **profile, Text *why)
{
    char line[LINE_SIZE];
    bool started = false;
    for (int number = 1; number <= MAX_LINES && fgets(line, sizeof line, file); number++) {
        char *rest = NULL;
        const char *word =
            strtok_r(line + (memcmp(line, "\xEF\xBB\xBF", 3) ? 0 : 3), BLANKS, &rest);
        if (!word || *word == '#')
            continue;
        if (!started) {
            if (!read_header(word, &rest, why))
                return false;
            started = true;
        } else if (strcasecmp(word, "end") == 0) {
            return true;
        } else if (strchr(word, '.')) {
            if (!read_entry(profile, word, &rest, why))
                return false;
        } else if (strcasecmp(word, "soc") != 0) {
            text_add(why, "Line %d starts with %.40s, expected Operator.parameter.", number, word);
            return false;
        }
    }
    text_add(why, "It is cut short: no line \"end\" is among its first %d.", MAX_LINES);
    return false;
}

static bool sort_entries(Profile *profile, Text *why)
{
    qsort(profile->entries, profile->count, sizeof(Entry), compare_entries);
    for (size_t i = 1; i < profile->count; i++) {
        if (compare_entries(&profile->entries[i - 1], &profile->entries[i]) == 0) {
            text_add(why, "It lists %s twice.", profile->entries[i].name);
            return false;
        }
    }
    return true;
}

Profile *profile_read(const char *path, Text *why)
{
    FILE *file = fopen(path, "re");
    Profile *profile = file ? shim_realloc_permanent(NULL, sizeof(Profile)) : NULL;
    if (profile)
        *profile = (Profile){0};
    else
        text_add(why, "It cannot be read: %s.", strerror(file ? ENOMEM : errno));
    if (profile && !(read_lines(file, &profile, why) && sort_entries(profile, why))) {
        free(profile);
        profile = NULL;
    }
    if (file)
        (void)fclose(file);
    return profile;
}

DtypeSet shim_profile_allows(const char *operator_name, const char *parameter)
{
    const Profile *profile = shim_settings()->profile;
    if (!profile)
        return ~(DtypeSet)0;
    Entry key;
    (void)snprintf(key.name, sizeof key.name, "%s.%s", operator_name, parameter);
    const Entry *entry =
        bsearch(&key, profile->entries, profile->count, sizeof(Entry), compare_entries);
    return entry ? entry->dtypes : ~(DtypeSet)0;
}
