/* Keeps, prints and hands out findings. It allocates nothing, so that none is ever lost. */
#include "runtime/finding.h"

#include <errno.h>
#include <link.h>

#include "api_ascendcl.h"
#include "runtime/host_io.h"
#include "runtime/line.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

enum { PRINTED_PER_RULE = 10, KEPT_PER_RULE = 32, MAX_KEPT = 1024, NAME_SIZE = 64 };

/* All that one rule found in one argument at one place of the program. */
typedef struct {
    aclshimFinding shown;
    Rule rule;
    Origin call;
    uint64_t latest_serial; /* an argument that several steps use counts once in a call */
    char argument[NAME_SIZE];
    char site[256];
    char origin[256];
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

typedef struct {
    uintptr_t address;
    Text *text;
    const char *library; /* its path, or "" for the program itself */
} SiteSearch;

static int name_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    SiteSearch *search = context;
    const uintptr_t offset = search->address - module->dlpi_addr;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz)
            continue;
        const char *name = *module->dlpi_name ? module->dlpi_name : program_invocation_name;
        text_add(search->text, "%.100s+0x%" PRIxPTR, basename(name), offset);
        search->library = module->dlpi_name;
        return 1;
    }
    return 0;
}

/* Not dladdr, whose lock a thread may hold while its constructors wait for ours. */
static Text site_text(const void *site)
{
    Text text = {""};
    if (site) /* one byte back from the return address is inside the call */
        dl_iterate_phdr(name_module, &(SiteSearch){(uintptr_t)site - 1, &text, ""});
    return text;
}

const char *origin_library(Origin origin)
{
    SiteSearch search = {(uintptr_t)origin.site - 1, &(Text){""}, ""};
    dl_iterate_phdr(name_module, &search);
    return search.library;
}

Text origin_text(Origin origin)
{
    const Text site = site_text(origin.site);
    Text text = {""};
    text_add(&text, "%s%s%s", origin.name, *site.chars ? " at " : "", site.chars);
    return text;
}

/* The members of a list count as one argument. */
static Entry *find_entry(const Finding *finding)
{
    const size_t length = strcspn(finding->argument, "[");
    for (Entry *entry = entries; entry < entries + entry_count; entry++)
        if (entry->rule == finding->rule && entry->call.site == finding->call.site &&
            entry->call.name == finding->call.name && strcspn(entry->argument, "[") == length &&
            strncmp(entry->argument, finding->argument, length) == 0)
            return entry;
    return NULL;
}

static void describe_memory(Entry *entry, const Finding *finding)
{
    const Block *block = finding->bytes ? memory_owner(finding->base) : NULL;
    const Origin origin = block ? block->origin : finding->origin;
    if (origin.name)
        (void)snprintf(entry->origin, sizeof entry->origin, "%.255s", origin_text(origin).chars);
    if (!finding->bytes)
        return;
    aclshimFinding *shown = &entry->shown;
    shown->address = block ? block->span.begin : (uintptr_t)finding->base;
    shown->size = block ? block->size : 0;
    shown->begin = (int64_t)(finding->bytes->begin - shown->address);
    shown->end = (int64_t)(finding->bytes->end - shown->address);
}

static void print_entry(const Entry *entry)
{
    const aclshimFinding *shown = &entry->shown;
    Text where = {""};
    if (shown->begin != shown->end)
        text_add(&where, "    %s: bytes %" PRId64 " to %" PRId64 " ", shown->argument, shown->begin,
                 shown->end);
    if (shown->begin != shown->end && *shown->origin)
        text_add(&where, "of %" PRIu64 " from %s\n", shown->size, shown->origin);
    else if (shown->begin != shown->end)
        text_add(&where, "from 0x%" PRIx64 "\n", shown->address);
    print_notice("%s in %s\n    %s\n%s", shown->rule, origin_text(entry->call).chars,
                 shown->message, where.chars);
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
    line_end();
    for (Log log = 0; log < LOG_COUNT; log++)
        line_write(log);
}

static void add_entry(const Finding *finding, const Text *message)
{
    Entry *entry = &entries[entry_count++];
    *entry = (Entry){.shown = {.rule = rule_id(finding->rule),
                               .call = finding->call.name,
                               .site = entry->site,
                               .argument = entry->argument,
                               .origin = entry->origin,
                               .message = entry->message.chars,
                               .count = 1},
                     .rule = finding->rule,
                     .call = finding->call,
                     .latest_serial = call_serial(),
                     .message = *message};
    (void)snprintf(entry->argument, sizeof entry->argument, "%s", finding->argument);
    (void)snprintf(entry->site, sizeof entry->site, "%.255s", site_text(finding->call.site).chars);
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
    Entry *entry = find_entry(&finding);
    if (entry && entry->latest_serial == call_serial())
        return;
    if (tallies[finding.rule].total++ == 0)
        log_leave_marker(LOG_VERDICT, rule_id(finding.rule));
    if (entry) {
        entry->shown.count++;
        entry->latest_serial = call_serial();
    } else if (entry_count < MAX_KEPT && tallies[finding.rule].kept < KEPT_PER_RULE) {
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
