#include "runtime/inject.h"

#include <ctype.h>
#include <stdlib.h>

#include "runtime/host_io.h"

enum { MAX_INJECTIONS = 32, ENTRY_SIZE = 128 };

typedef struct {
    char text[ENTRY_SIZE]; /* as given, without blanks */
    char name[ENTRY_SIZE];
    Stage stage;
    int status;
    int64_t first; /* the passings that fail, counted from 1 */
    int64_t last;
    int64_t passings;
} Injection;

static const struct {
    const char *word;
    int status;
} STAGES[] = {
    [INJECT_PHASE1] = {"phase1", ACLNN_ERR_PARAM_INVALID},
    [INJECT_PHASE2] = {"phase2", ACLNN_ERR_INNER},
    [INJECT_SYNC] = {"sync", ACL_ERROR_RT_VECTOR_CORE_EXCEPTION},
    [INJECT_MALLOC] = {"malloc", ACL_ERROR_RT_MEMORY_ALLOCATION},
    [INJECT_FUNCTION] = {"", ACL_ERROR_RT_INTERNAL_ERROR},
};

static Injection injections[MAX_INJECTIONS];
static int injection_count;

/* InplaceAdd, inplace_add and INPLACEADD are one name. */
static bool same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool parse_target(Injection *injection, char *target)
{
    char *stage = strchr(target, ':');
    if (stage) {
        *stage++ = '\0';
        injection->stage = INJECT_PHASE1;
        while (injection->stage <= INJECT_SYNC && !same_name(stage, STAGES[injection->stage].word))
            injection->stage++;
        target += starts_with(target, "aclnn") ? strlen("aclnn") : 0;
    } else {
        injection->stage = same_name(target, "malloc") ? INJECT_MALLOC : INJECT_FUNCTION;
    }
    (void)snprintf(injection->name, sizeof injection->name, "%s", target);
    injection->status = STAGES[injection->stage].status;
    if (stage)
        return *target && injection->stage <= INJECT_SYNC;
    return injection->stage == INJECT_MALLOC || starts_with(target, "hccl") ||
           (starts_with(target, "acl") && !starts_with(target, "aclnn"));
}

static bool parse_entry(Injection *injection)
{
    const size_t length = strcspn(injection->text, "=@");
    char target[ENTRY_SIZE] = "";
    memcpy(target, injection->text, length);
    if (!parse_target(injection, target))
        return false;
    injection->first = 1;
    injection->last = INT64_MAX;
    for (char *rest = injection->text + length; *rest;) {
        const char sign = *rest++;
        const long long number = isdigit((unsigned char)*rest) ? strtoll(rest, &rest, 10) : 0;
        if (number < 1 || number > INT32_MAX || (sign != '=' && sign != '@'))
            return false;
        if (sign == '=') {
            injection->status = (int)number;
        } else {
            injection->first = number;
            injection->last = *rest == '+' ? INT64_MAX : number;
            rest += *rest == '+';
        }
    }
    return true;
}

/* Returns false if it is too long. */
static bool copy_without_blanks(char *to, const char *from, size_t length)
{
    size_t used = 0;
    for (size_t i = 0; i < length && used < ENTRY_SIZE; i++)
        if (!isspace((unsigned char)from[i]))
            to[used++] = from[i];
    to[used < ENTRY_SIZE ? used : ENTRY_SIZE - 1] = '\0';
    return used < ENTRY_SIZE;
}

bool inject_parse(const char *text, Text *why)
{
    Injection parsed[MAX_INJECTIONS];
    int count = 0;
    for (size_t length = 0; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, ",\n");
        Injection injection = {.passings = 0};
        const bool fits = copy_without_blanks(injection.text, text, length);
        if (!*injection.text || same_name(injection.text, "none"))
            continue;
        if (!fits || count == MAX_INJECTIONS || !parse_entry(&injection)) {
            text_add(why,
                     "It takes up to %d faults such as malloc@3, Add:phase1=161002, Add:phase2@2+, "
                     "Add:sync or aclrtMemcpy=507899, separated by commas; \"%s\" does not fit.",
                     MAX_INJECTIONS, injection.text);
            return false;
        }
        parsed[count++] = injection;
    }
    memcpy(injections, parsed, (size_t)count * sizeof *parsed);
    injection_count = count;
    return true;
}

int shim_inject_status(Stage stage, const char *name)
{
    int status = 0;
    for (int i = 0; i < injection_count; i++) {
        Injection *injection = &injections[i];
        if (injection->stage != stage || !same_name(injection->name, name))
            continue;
        injection->passings++;
        if (!status && injection->first <= injection->passings &&
            injection->passings <= injection->last)
            status = injection->status;
    }
    return status;
}

int shim_inject(Stage stage, const char *name)
{
    const int status = injection_count ? shim_inject_status(stage, name) : 0;
    if (status == 0)
        return ACL_SUCCESS;
    return fail_with_status(status, RULE_FAULT_INJECTED,
                            "ACLNN_SHIM_FAULTS asks for this failure.");
}

void inject_print_unused(void)
{
    for (int i = 0; i < injection_count; i++)
        if (injections[i].passings < injections[i].first)
            print_notice("The fault %s never fired: %s was reached %" PRId64 " times.\n",
                         injections[i].text, injections[i].name, injections[i].passings);
}
