#include "runtime/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "api_ascendcl.h"
#include "runtime/cache.h"
#include "runtime/cores.h"
#include "runtime/host_io.h"
#include "runtime/inject.h"
#include "runtime/launcher.h"
#include "runtime/log.h"

/* Reads trimmed text, "" meaning the default. On failure it adds what is valid to `why`. */
typedef bool Parser(Settings *next, const char *text, Text *why);

static const char SEPARATORS[] = ", \t\r\n";
static Settings settings;

static bool same_word(const char *word, size_t length, const char *expected)
{
    return strlen(expected) == length && strncasecmp(word, expected, length) == 0;
}

static int choose(const char *word, size_t length, const char *const *choices, int count, Text *why)
{
    for (int i = 0; i < count; i++)
        if (length == 0 || same_word(word, length, choices[i]))
            return i;
    text_add(why, "The choices are");
    for (int i = 0; i < count; i++)
        text_add(why, " %s%s", choices[i], i + 1 < count ? "," : ".");
    return -1;
}

static bool parse_set(uint64_t *set, const char *text, const char *const *choices, int count,
                      Text *why)
{
    *set = 0;
    if (same_word(text, strlen(text), "none"))
        return true;
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        const size_t length = strcspn(text, SEPARATORS);
        const int index = choose(text, length, choices, count, why);
        if (index < 0)
            return false;
        *set |= UINT64_C(1) << index;
        text += length;
    }
    return true;
}

static bool parse_count(int *count, const char *text, int limit, Text *why)
{
    char *end = NULL;
    const long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > limit) {
        text_add(why, "It takes a whole number from 1 to %d.", limit);
        return false;
    }
    *count = (int)value;
    return true;
}

static bool parse_soc(Settings *next, const char *text, Text *why)
{
    static const struct {
        const char *name;
        const char *chip;
        Soc soc;
    } known[] = {SOC_NAME_ROWS};
    text = *text ? text : DEFAULT_CHIP;
    bool is_listed = false; /* with its prefix: Ascend910B is not what 910B means */
    const char *names[COUNT_OF(known)];
    for (int i = 0; i < COUNT_OF(known); i++) {
        names[i] = known[i].name;
        is_listed |= strcasecmp(text, names[i]) == 0;
    }
    if (!is_listed && strncasecmp(text, "Ascend", 6) == 0)
        text += 6 + strspn(text + 6, " _-");
    const int index =
        choose(*text ? text : "?", max_i64(1, (int64_t)strlen(text)), names, COUNT_OF(names), why);
    if (index < 0)
        return false;
    next->soc = known[index].soc;
    next->chip = known[index].chip;
    return true;
}

static bool parse_quirks(Settings *next, const char *text, Text *why)
{
    static const char *const names[] = {QUIRK_NAMES};
    return parse_set(&next->quirks, text, names, COUNT_OF(names), why);
}

static bool parse_checks(Settings *next, const char *text, Text *why)
{
    static const char *const names[] = {"warn", "off", "strict"};
    const int index = choose(text, strlen(text), names, COUNT_OF(names), why);
    next->checks = (CheckLevel)max_i64(index, 0);
    return index >= 0;
}

static bool parse_schedule(Settings *next, const char *text, Text *why)
{
    static const char *const names[] = {"eager", "deferred"};
    const int index = choose(text, strlen(text), names, COUNT_OF(names), why);
    next->deferred = index == 1;
    return index >= 0;
}

static Isa best_isa(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return ISA_BASELINE;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return ISA_AVX512;
    return ISA_AVX2; /* every such CPU has F16C too */
#else
    return ISA_BASELINE;
#endif
}

static bool parse_isa(Settings *next, const char *text, Text *why)
{
    static const char *const names[] = {"baseline", "avx2", "avx512"};
    const int best = (int)best_isa();
    const int index = *text ? choose(text, strlen(text), names, best + 1, why) : best;
    next->isa = (Isa)max_i64(index, 0);
    return index >= 0;
}

static bool parse_threads(Settings *next, const char *text, Text *why)
{
    if (*text)
        return parse_count(&next->threads, text, MAX_THREADS, why);
    next->threads = (int)min_i64(cores_for_each(launcher_local_ranks()), MAX_THREADS);
    return true;
}

/* Ids count up to the first one that names no device, or repeats an earlier one. */
static int count_visible(int devices)
{
    const char *list = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!list || !*list)
        return devices;
    uint64_t seen = 0;
    for (char *end = NULL;; list = end + strspn(end, ", ")) {
        const long id = strtol(list, &end, 10);
        if (end == list || id < 0 || id >= devices || (seen >> id & 1U))
            return __builtin_popcountll(seen);
        seen |= UINT64_C(1) << id;
    }
}

static bool parse_devices(Settings *next, const char *text, Text *why)
{
    if (!*text)
        next->devices = (int)min_i64(launcher_local_ranks(), MAX_DEVICES);
    else if (!parse_count(&next->devices, text, MAX_DEVICES, why))
        return false;
    next->visible_devices = count_visible(next->devices);
    return true;
}

static bool parse_memory(Settings *next, const char *text, Text *why)
{
    static const char prefixes[] = "KMGT";
    next->memory = 0;
    if (!*text)
        return true;
    char *unit = NULL;
    /* Not strtod, which would read "1.5G" by the host's locale. */
    double bytes = (double)strtoll(text, &unit, 10);
    if (*unit == '.') {
        double place = 0.1;
        for (unit++; isdigit((unsigned char)*unit); unit++, place /= 10)
            bytes += place * (*unit - '0');
    }
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        bytes *= (double)(UINT64_C(1) << (10 * (prefix - prefixes + 1)));
        unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
    }
    if (*text == '-' || (*unit && strcasecmp(unit, "B") != 0) || bytes < 1 || bytes > 0x1p46) {
        text_add(why, "It takes a size up to 64T, such as 1048576, 512M or 1.5GiB.");
        return false;
    }
    next->memory = (uint64_t)bytes;
    return true;
}

static bool parse_profile(Settings *next, const char *text, Text *why)
{
    next->profile = *text ? profile_read(text, why) : NULL;
    if (*text && !next->profile)
        return false;
    shim_profile_release(settings.profile);
    return true;
}

static bool parse_dtypes(Settings *next, const char *text, Text *why)
{
    return dtype_changes_read(text, &next->dtype_changes, why);
}

static bool parse_mute(Settings *next, const char *text, Text *why)
{
    memset(next->muted, 0, sizeof next->muted);
    if (same_word(text, strlen(text), "none"))
        return true;
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        const size_t length = strcspn(text, SEPARATORS);
        Text id = {""};
        for (size_t i = 0; i < length; i++)
            id.chars[i] = text[i] == '_' ? '-' : text[i];
        int rule = RULE_COUNT - 1;
        while (rule > RULE_NONE && !same_word(id.chars, length, rule_id((Rule)rule)))
            rule--;
        if (rule == RULE_NONE) {
            text_add(why, "No rule is called %.80s: aclnn explain lists them.", id.chars);
            return false;
        }
        next->muted[rule] = true;
        text += length;
    }
    return true;
}

static bool parse_nonfinite(Settings *next, const char *text, Text *why)
{
    static const char *const names[] = {"off", "on", "0", "1"};
    const int index = choose(text, strlen(text), names, COUNT_OF(names), why);
    next->nonfinite = index % 2 == 1;
    return index >= 0;
}

static bool parse_faults(Settings *next, const char *text, Text *why)
{
    (void)next;
    return inject_parse(text, why);
}

static bool parse_trace(Settings *next, const char *text, Text *why)
{
    next->is_traced = *text;
    return log_open(LOG_TRACE, text, why);
}

static bool parse_findings(Settings *next, const char *text, Text *why)
{
    (void)next;
    return log_open(LOG_FINDINGS, text, why);
}

/* The folder by which `aclnn run` and the pytest plugin learn of findings in any process. A process
 * may outlive the run and its folder, and is none the worse for that. */
static bool parse_verdict(Settings *next, const char *text, Text *why)
{
    (void)next;
    Text path = {""};
    if (*text && access(text, W_OK) == 0)
        text_add(&path, "%s/findings.jsonl", text);
    return log_open(LOG_VERDICT, path.chars, why);
}

static const struct {
    const char *name;
    const char *variable;
    Parser *parse;
} OPTIONS[] = {
    {"soc", "ACLNN_SHIM_SOC", parse_soc},
    {"quirks", "ACLNN_SHIM_QUIRKS", parse_quirks},
    {"checks", "ACLNN_SHIM_CHECKS", parse_checks},
    {"schedule", "ACLNN_SHIM_SCHEDULE", parse_schedule},
    {"isa", "ACLNN_SHIM_ISA", parse_isa},
    {"threads", "ACLNN_SHIM_THREADS", parse_threads},
    {"devices", "ACLNN_SHIM_DEVICES", parse_devices},
    {"memory", "ACLNN_SHIM_MEMORY", parse_memory},
    {"profile", "ACLNN_SHIM_PROFILE", parse_profile},
    {"dtypes", "ACLNN_SHIM_DTYPES", parse_dtypes},
    {"mute", "ACLNN_SHIM_MUTE", parse_mute},
    {"nonfinite", "ACLNN_SHIM_NONFINITE", parse_nonfinite},
    {"findings", "ACLNN_SHIM_FINDINGS", parse_findings},
    {"faults", "ACLNN_SHIM_FAULTS", parse_faults},
    {"trace", "ACLNN_SHIM_TRACE", parse_trace},
    {"verdict", "ACLNN_SHIM_VERDICT", parse_verdict},
};

static Text texts[COUNT_OF(OPTIONS)];
static Text complaints[COUNT_OF(OPTIONS) + 1]; /* the last is of a variable that is no option */
static uint32_t bad_options;                   /* a bit for each variable that has a complaint */

static bool apply(int option, const char *label, const char *value, Text *why)
{
    value = value ? value + strspn(value, " \t\r\n") : "";
    size_t length = strlen(value);
    while (length > 0 && isspace((unsigned char)value[length - 1]))
        length--;
    Text text = {""};
    if (length >= sizeof text.chars) {
        text_add(why, "%s is longer than %zu bytes.", label, sizeof text.chars - 1);
        return false;
    }
    memcpy(text.chars, value, length);

    Settings next = settings;
    text_add(why, "%s cannot be \"%.200s\". ", label, text.chars);
    if (!OPTIONS[option].parse(&next, text.chars, why))
        return false;
    settings = next;
    settings.generation++;
    cache_empty();
    texts[option] = text;
    bad_options &= ~(1U << option);
    return true;
}

static bool is_variable(const char *entry, const char *name)
{
    return strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=';
}

/* A misspelt variable would leave the program on a default that its user did not want. */
static void refuse_unknown_variables(void)
{
    static const char PREFIX[] = "ACLNN_SHIM_";
    for (char **entry = environ; entry && *entry; entry++) {
        bool is_known =
            is_variable(*entry, "ACLNN_SHIM_BLAS") || is_variable(*entry, "ACLNN_SHIM_ZMQ");
        for (int i = 0; i < COUNT_OF(OPTIONS); i++)
            is_known |= is_variable(*entry, OPTIONS[i].variable);
        const size_t length = strcspn(*entry, "=");
        if (is_known || strncasecmp(*entry, PREFIX, strlen(PREFIX)) != 0 ||
            strlen(*entry) <= length + 1)
            continue;
        Text *why = &complaints[COUNT_OF(OPTIONS)];
        text_add(why, "%.*s is no setting. The choices are %s and one of:",
                 (int)min_i64((int64_t)length, 80), *entry, PREFIX);
        for (int i = 0; i < COUNT_OF(OPTIONS); i++)
            text_add(why, " %s,", OPTIONS[i].variable + strlen(PREFIX));
        text_add(why, " BLAS, ZMQ.");
        print_notice("%s\n", why->chars);
        bad_options |= 1U << COUNT_OF(OPTIONS);
        return;
    }
}

__attribute__((noinline)) static void read_environment(void)
{
    refuse_unknown_variables();
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (apply(i, OPTIONS[i].variable, getenv(OPTIONS[i].variable), &complaints[i]))
            continue;
        /* Printed, because probes ignore the status of aclInit. */
        print_notice("%s\n", complaints[i].chars);
        apply(i, OPTIONS[i].variable, NULL, &(Text){""});
        bad_options |= 1U << i;
    }
    const char *blocking = getenv("ASCEND_LAUNCH_BLOCKING");
    settings.launch_blocking = blocking && strtol(blocking, NULL, 10) == 1;
}

const Settings *settings_load(void)
{
    static bool loaded;
    if (!loaded)
        read_environment();
    loaded = true;
    return &settings;
}

const Settings *shim_settings_now(void)
{
    return &settings;
}

int shim_settings_check(void)
{
    if (bad_options == 0)
        return ACL_SUCCESS;
    return shim_fail(RULE_SETTING_INVALID, "%s", complaints[__builtin_ctz(bad_options)].chars);
}

static int find_option(const char *name)
{
    const char *names[COUNT_OF(OPTIONS)];
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        names[i] = OPTIONS[i].name;
    name = name && *name ? name : "(nothing)";
    Text why = {""};
    const int option = choose(name, strlen(name), names, COUNT_OF(names), &why);
    if (option < 0)
        shim_fail(RULE_SETTING_INVALID, "No setting is called %.80s. %s", name, why.chars);
    return option;
}

aclError api_aclshimSetSetting(const char *name, const char *value)
{
    const int option = find_option(name);
    if (option < 0)
        return ACL_ERROR_INVALID_PARAM;
    Text why = {""};
    if (!apply(option, OPTIONS[option].name, value, &why))
        return shim_fail(RULE_SETTING_INVALID, "%s", why.chars);
    return ACL_SUCCESS;
}

const char *api_aclshimGetSetting(const char *name)
{
    const int option = find_option(name);
    return option < 0 ? NULL : texts[option].chars;
}

const char *api_aclrtGetSocName(void)
{
    return settings.chip;
}
