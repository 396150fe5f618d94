/* Keeps, prints and hands out findings. It allocates nothing, so that none is ever lost. */
#include "runtime/finding.h"

#include "api_ascendcl.h"
#include "runtime/host_io.h"
#include "runtime/line.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

enum { PRINTED_PER_RULE = 10, KEPT_PER_RULE = 32, MAX_KEPT = 1024, NAME_SIZE = 64 };
/* Reading a stack is slow. Past this many findings of a rule, the return address names a place. It
 * always does for advice, which one model would otherwise get at each of its layers. */
enum { STACKS_PER_RULE = 1000 };

/* All that one rule found in one argument at one place of the program. */
typedef struct {
    aclshimFinding shown;
    Rule rule;
    Origin call;
    uint64_t latest_serial; /* an argument that several steps use counts once in a call */
    char argument[NAME_SIZE];
    Origin made_by;
    Text site;
    Text origin;
    Text stack;
    Text origin_stack;
    Text message;
} Entry;

static Entry entries[MAX_KEPT];
static int entry_count;
static struct {
    uint64_t total;
    int kept;
} tallies[RULE_COUNT];
static Rule objection;
static Text objection_reason;

/* The members of a list count as one argument. */
static Entry *find_entry(const Finding *finding, bool is_exact)
{
    const void *caller = origin_caller(finding->call);
    const size_t length = strcspn(finding->argument, "[");
    for (Entry *entry = entries; entry < entries + entry_count; entry++)
        if (entry->rule == finding->rule &&
            (is_exact ? entry->call.site == finding->call.site
                      : origin_caller(entry->call) == caller) &&
            entry->call.name == finding->call.name && strcspn(entry->argument, "[") == length &&
            strncmp(entry->argument, finding->argument, length) == 0)
            return entry;
    return NULL;
}

static void describe_memory(Entry *entry, const Finding *finding)
{
    const Block *block = finding->bytes ? memory_owner(finding->base) : NULL;
    const Origin origin = block ? block->origin : finding->origin;
    entry->made_by = origin;
    if (origin.name) {
        const Text site = origin_site(origin);
        text_add(&entry->origin, "%s%s%s", origin.name, *site.chars ? " at " : "", site.chars);
        entry->origin_stack = origin_stack(origin);
    }
    if (!finding->bytes)
        return;
    aclshimFinding *shown = &entry->shown;
    shown->address = block ? block->span.begin : (uintptr_t)finding->base;
    shown->size = block ? block->size : 0;
    shown->begin = (int64_t)(finding->bytes->begin - shown->address);
    shown->end = (int64_t)(finding->bytes->end - shown->address);
}

/* All frames but the first, which origin_text has named. */
static void add_callers(Text *text, const Text *stack)
{
    for (const char *line = strchr(stack->chars, '\n'); line; line = strchr(line + 1, '\n'))
        text_add(text, "        called from %.*s\n", (int)strcspn(line + 1, "\n"), line + 1);
}

/* Once is enough. */
static const char *hint_at_python(const Entry *entry)
{
    static bool was_given;
    if (was_given || origin_has_python(entry->call) ||
        !strstr(origin_library(entry->call), "torch_npu"))
        return "";
    was_given = true;
    return "    For your own line, set TASK_QUEUE_ENABLE=0. A backward pass has none.\n";
}

static void print_entry(const Entry *entry)
{
    const aclshimFinding *shown = &entry->shown;
    Text callers = {""};
    Text where = {""};
    add_callers(&callers, &entry->stack);
    if (shown->begin != shown->end)
        text_add(&where, "    %s: bytes %" PRId64 " to %" PRId64 " ", shown->argument, shown->begin,
                 shown->end);
    if (shown->begin != shown->end && *shown->origin) {
        text_add(&where, "of %" PRIu64 " from %s\n", shown->size,
                 origin_text(entry->made_by).chars);
        add_callers(&where, &entry->origin_stack);
    } else if (shown->begin != shown->end) {
        text_add(&where, "from 0x%" PRIx64 "\n", shown->address);
    }
    print_notice("%s in %s\n%s    %s\n%s%s", shown->rule, origin_text(entry->call).chars,
                 callers.chars, shown->message, where.chars, hint_at_python(entry));
}

static void write_entry(const Entry *entry)
{
    if (!log_is_open(LOG_TRACE) && !log_is_open(LOG_FINDINGS) && !log_is_open(LOG_VERDICT))
        return;
    const aclshimFinding *shown = &entry->shown;
    line_begin();
    shim_line_field("finding", shown->rule);
    shim_line_field("in", shown->call);
    shim_line_field("site", shown->site);
    shim_line_field("argument", shown->argument);
    shim_line_field("origin", shown->origin);
    shim_line_add(",\"address\":\"0x%" PRIx64 "\",\"size\":%" PRIu64 ",\"begin\":%" PRId64
                  ",\"end\":%" PRId64,
                  shown->address, shown->size, shown->begin, shown->end);
    shim_line_field("message", shown->message);
    shim_line_field("stack", shown->stack);
    shim_line_field("origin_stack", shown->origin_stack);
    line_end();
    for (Log log = 0; log < LOG_COUNT; log++)
        line_write(log);
}

static void add_entry(const Finding *finding, const Text *message)
{
    Entry *entry = &entries[entry_count++];
    *entry = (Entry){.shown = {.rule = rule_id(finding->rule),
                               .call = finding->call.name,
                               .site = entry->site.chars,
                               .argument = entry->argument,
                               .origin = entry->origin.chars,
                               .message = entry->message.chars,
                               .count = 1,
                               .stack = entry->stack.chars,
                               .origin_stack = entry->origin_stack.chars},
                     .rule = finding->rule,
                     .call = finding->call,
                     .latest_serial = call_serial(),
                     .message = *message};
    (void)snprintf(entry->argument, sizeof entry->argument, "%s", finding->argument);
    entry->site = origin_site(finding->call);
    entry->stack = origin_stack(finding->call);
    describe_memory(entry, finding);
    if (++tallies[finding->rule].kept <= PRINTED_PER_RULE)
        print_entry(entry);
    write_entry(entry);
}

static void keep(Finding finding, const Text *message)
{
    const Settings *settings = shim_settings_now();
    if (settings->checks == CHECKS_OFF || settings->muted[finding.rule])
        return;
    if (settings->checks == CHECKS_STRICT && objection == RULE_NONE &&
        rule_status(finding.rule) == 0 && !rule_is_advisory(finding.rule)) {
        objection = finding.rule;
        objection_reason = *message;
    }
    finding.call = finding.call.name ? finding.call : shim_call_origin();
    finding.argument = finding.argument ? finding.argument : "";
    const bool is_exact =
        tallies[finding.rule].total < STACKS_PER_RULE && !rule_is_advisory(finding.rule);
    if (is_exact)
        finding.call = origin_completed(finding.call);
    Entry *entry = find_entry(&finding, true);
    entry = entry || is_exact ? entry : find_entry(&finding, false);
    if (entry && entry->latest_serial == call_serial() && call_serial() != 0)
        return;
    if (tallies[finding.rule].total++ == 0)
        log_leave_marker(LOG_VERDICT, rule_id(finding.rule));
    if (entry) {
        entry->shown.count++;
        entry->latest_serial = call_serial();
    } else if (entry_count < MAX_KEPT && tallies[finding.rule].kept < KEPT_PER_RULE) {
        finding.call = origin_completed(finding.call);
        add_entry(&finding, message);
    }
}

void shim_report(Finding finding, const char *format, ...)
{
    Text message = {""};
    va_list values;
    va_start(values, format);
    text_vadd(&message, format, values);
    va_end(values);
    keep(finding, &message);
}

int shim_refuse(Finding finding, const char *format, ...)
{
    Text message = {""};
    va_list values;
    va_start(values, format);
    text_vadd(&message, format, values);
    va_end(values);
    verdict_open();
    keep(finding, &message);
    return rule_status(finding.rule) ? shim_fail(finding.rule, "%s", message.chars)
                                     : verdict_close();
}

void verdict_open(void)
{
    objection = RULE_NONE;
}

int verdict_close(void)
{
    if (objection == RULE_NONE)
        return ACL_SUCCESS;
    return fail_with_status(call_thread()->call->function->strict_status, objection,
                            objection_reason.chars);
}

uint64_t api_aclshimGetFindingCount(void)
{
    uint64_t total = 0;
    for (int rule = 0; rule < RULE_COUNT; rule++)
        total += tallies[rule].total;
    return total;
}

const aclshimFinding *api_aclshimGetFinding(size_t index)
{
    return index < (size_t)entry_count ? &entries[index].shown : NULL;
}

void findings_clear(void)
{
    entry_count = 0;
    memset(tallies, 0, sizeof tallies);
}

aclError api_aclshimClearFindings(void)
{
    findings_clear();
    return ACL_SUCCESS;
}

void findings_print_summary(void)
{
    const uint64_t total = api_aclshimGetFindingCount();
    if (total == 0)
        return;
    Text rules = {""};
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (tallies[rule].total > 0)
            text_add(&rules, "%s%" PRIu64 " %s", *rules.chars ? ", " : "", tallies[rule].total,
                     rule_id((Rule)rule));
    print_notice("%" PRIu64 " finding%s: %s. See: aclnn explain RULE\n", total,
                 total == 1 ? "" : "s", rules.chars);
}
