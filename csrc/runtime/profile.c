/* Reads the whitelists that `aclnn check --save-profile` measured: see docs/checking.md. */
#include "runtime/profile.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/call.h"
#include "runtime/host_io.h"
#include "runtime/spelling.h"

enum { FORMAT_VERSION = 1, LINE_SIZE = 2048, MAX_LINES = 100000 };

typedef struct {
    Folded operator_name;
    Folded parameter;
    DtypeSet dtypes;
} Entry;

struct Profile {
    int references;
    size_t count;
    size_t capacity;
    Entry entries[]; /* sorted by name */
};

static const char SEPARATORS[] = " \t\r\n:=,;[]\"'";

static int compare_entries(const void *a, const void *b)
{
    return memcmp(a, b, 2 * sizeof(Folded));
}

static bool read_header(const char *word, char **rest, Text *why)
{
    const char *version = strtok_r(NULL, SEPARATORS, rest);
    if (strcasecmp(word, "aclnn-profile") != 0 || !version) {
        text_add(why, "It is no profile, which starts with \"aclnn-profile 1\".");
        return false;
    }
    if (strtol(version, NULL, 10) != FORMAT_VERSION) {
        text_add(why, "It has format version %.20s, and this release reads %d. Upgrade aclnn-py.",
                 version, FORMAT_VERSION);
        return false;
    }
    return true;
}

static bool read_name(const char *word, Entry *entry, Text *why)
{
    const char *dot = strchr(word, '.');
    const char *name = read_operator_name(word, (size_t)(dot - word), why);
    if (!name || !read_parameter_name(name, dot + 1, strlen(dot + 1), why))
        return false;
    entry->operator_name = fold_name(name, strcspn(name, " "));
    entry->parameter = fold_name(dot, strlen(dot));
    return true;
}

static bool read_entry(Profile **profile, const char *name, char **rest, Text *why)
{
    Entry entry = {.dtypes = 0};
    if (!read_name(name, &entry, why))
        return false;
    for (const char *word = strtok_r(NULL, SEPARATORS, rest); word && *word != '#';
         word = strtok_r(NULL, SEPARATORS, rest))
        if (!read_dtype_name(word, strlen(word), &entry.dtypes, why))
            return false;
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

typedef enum { BEFORE_HEADER, IN_BODY, AFTER_END } Part;

static bool read_line(char *line, Part *part, Profile **profile, Text *why)
{
    if (strlen(line) == LINE_SIZE - 1) {
        text_add(why, "It is longer than %d bytes.", LINE_SIZE - 2);
        return false;
    }
    char *rest = NULL;
    const char *word =
        strtok_r(line + (strncmp(line, "\xEF\xBB\xBF", 3) ? 0 : 3), SEPARATORS, &rest);
    if (!word || *word == '#')
        return true;
    if (*part == AFTER_END) {
        text_add(why, "It comes after \"end\". A file holds one profile.");
        return false;
    }
    if (*part == BEFORE_HEADER) {
        *part = IN_BODY;
        return read_header(word, &rest, why);
    }
    if (strchr(word, '.'))
        return read_entry(profile, word, &rest, why);
    *part = strcasecmp(word, "end") == 0 ? AFTER_END : IN_BODY;
    if (*part == AFTER_END || strcasecmp(word, "soc") == 0)
        return true;
    text_add(why, "It starts with %.40s, expected Operator.parameter.", word);
    return false;
}

static bool read_lines(FILE *file, Profile **profile, Text *why)
{
    char line[LINE_SIZE];
    Part part = BEFORE_HEADER;
    for (int number = 1; number <= MAX_LINES && fgets(line, sizeof line, file); number++) {
        Text cause = {""};
        if (!read_line(line, &part, profile, &cause)) {
            text_add(why, "Line %d: %.600s", number, cause.chars);
            return false;
        }
    }
    if (part != AFTER_END)
        text_add(why, "It is cut short: no line \"end\" is among its first %d.", MAX_LINES);
    return part == AFTER_END;
}

static bool sort_entries(Profile *profile, Text *why)
{
    qsort(profile->entries, profile->count, sizeof(Entry), compare_entries);
    for (size_t i = 1; i < profile->count; i++) {
        const Entry *entry = &profile->entries[i];
        if (compare_entries(entry - 1, entry) == 0) {
            text_add(why, "It lists %s.%s twice.", entry->operator_name.chars,
                     entry->parameter.chars);
            return false;
        }
    }
    return true;
}

Profile *profile_read(const char *path, Text *why)
{
    GUARD_IO;
    FILE *file = fopen(path, "re");
    Profile *profile = file ? shim_realloc_permanent(NULL, sizeof(Profile)) : NULL;
    if (profile)
        *profile = (Profile){.references = 1};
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

void shim_profile_hold(Profile *profile)
{
    if (profile)
        profile->references++;
}

void shim_profile_release(Profile *profile)
{
    if (profile && --profile->references == 0)
        free(profile);
}

DtypeSet shim_profile_allows(const Profile *profile, const char *operator_name,
                             const char *parameter)
{
    if (!profile)
        return ~(DtypeSet)0;
    const Entry key = {fold_name(operator_name, strlen(operator_name)),
                       fold_name(parameter, strlen(parameter)), 0};
    const Entry *entry =
        bsearch(&key, profile->entries, profile->count, sizeof(Entry), compare_entries);
    return entry ? entry->dtypes : ~(DtypeSet)0;
}
