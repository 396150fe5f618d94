/* The rest of the file configures dumps and profiling, which are not modelled. */
#include "runtime/config.h"

#include <errno.h>
#include <stdlib.h>

#include "common/json.h"
#include "runtime/host_io.h"

enum { LARGEST_FILE = 1 << 20 };

static void find_default_device(JsonToken name, JsonToken value, void *found)
{
    static const char KEY[] = "\"default_device\"";
    if (name.length == strlen(KEY) && memcmp(name.begin, KEY, name.length) == 0)
        *(JsonToken *)found = value;
}

static int line_of(const char *text, const char *at)
{
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

static aclError parse(const char *path, const char *text, size_t length, int *default_device)
{
    const char *start = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    if (start + strspn(start, " \t\r\n") == text + length)
        return ACL_SUCCESS;
    JsonToken value = {0};
    const char *error = json_visit_members(start, find_default_device, &value);
    if (error || strlen(text) < length)
        return shim_fail(RULE_CONFIG_INVALID, "%.400s is no JSON object: it %s on line %d.", path,
                         error == text + length ? "is cut short" : "goes wrong",
                         line_of(text, error ? error : text + strlen(text)));
    if (!value.begin)
        return ACL_SUCCESS;
    const size_t quotes = *value.begin == '"';
    const size_t digits = strspn(value.begin + quotes, "0123456789");
    if (digits == 0 || digits > 9 || digits + 2 * quotes != value.length)
        return shim_fail(
            RULE_CONFIG_INVALID, "%.400s, line %d: default_device is %.*s, expected an id.", path,
            line_of(text, value.begin), (int)min_i64((int64_t)value.length, 40), value.begin);
    *default_device = (int)strtol(value.begin + quotes, NULL, 10);
    return ACL_SUCCESS;
}

static aclError read_text(const char *path, char *text, size_t *length)
{
    GUARD_IO;
    FILE *file = fopen(path, "re");
    *length = file ? fread(text, 1, LARGEST_FILE + 1, file) : 0;
    const int error = !file || ferror(file) ? errno : *length > LARGEST_FILE ? EFBIG : 0;
    if (file)
        (void)fclose(file);
    if (error)
        return shim_fail(RULE_CONFIG_UNREADABLE, "%.400s cannot be read: %s.", path,
                         strerror(error));
    text[*length] = '\0';
    return ACL_SUCCESS;
}

aclError config_read(const char *path, int *default_device)
{
    *default_device = -1;
    if (!path || !*path)
        return ACL_SUCCESS;
    char *text = shim_alloc(LARGEST_FILE + 1);
    if (!text)
        return OUT_OF_MEMORY;
    size_t length = 0;
    aclError status = read_text(path, text, &length);
    status = status ? status : parse(path, text, length, default_device);
    shim_free(text);
    return status;
}
