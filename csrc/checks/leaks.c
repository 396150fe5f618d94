/* What is still live at exit, or at the end of a test, grouped by the stack that made it. */
#include "api_ascendcl.h"
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

enum { MAX_GROUPS = 256 };

typedef struct {
    Rule rule;
    Origin origin;
    const HandleType *type;
    uint64_t count;
    uint64_t bytes;
} Group;

static Group groups[MAX_GROUPS];
static int group_count;
static Origin finalizer;
static uint64_t marked_serial;
static const char *exempt; /* a library's path, or null */

static void note_finalizer(const Origin *origin)
{
    finalizer = *origin;
}
LISTEN(finalized, note_finalizer)

/* A shared library that shuts the runtime down itself is a framework, which leaves its pools of
 * memory, streams and events to the system. All calls through an FFI have one site, and so are told
 * apart from it. */
static bool is_pooled(Origin origin, const HandleType *type)
{
    const char *framework = type->is_pooled ? origin_library(finalizer) : "";
    return *framework && origin_caller(origin) != origin_caller(finalizer) &&
           strcmp(origin_library(origin), framework) == 0;
}

static bool is_excused(Origin origin, const HandleType *type)
{
    return is_pooled(origin, type) || (exempt && strcmp(origin_library(origin), exempt) == 0);
}

static void count(Rule rule, Origin origin, const HandleType *type, size_t bytes)
{
    Group *group = groups;
    while (group < groups + group_count &&
           (group->origin.name != origin.name || group->origin.site != origin.site))
        group++;
    if (group == groups + MAX_GROUPS || (group == groups + group_count && is_excused(origin, type)))
        return;
    if (group == groups + group_count)
        groups[group_count++] = (Group){.rule = rule, .origin = origin, .type = type};
    group->count++;
    group->bytes += bytes;
}

static bool count_block(Interval *span, void *unused)
{
    (void)unused;
    static const HandleType BLOCK = {"block", true};
    const Block *block = CONTAINER_OF(span, Block, span);
    if (block->kind != BLOCK_FREED && block->kind != BLOCK_BORROWED &&
        block->kind != BLOCK_REGISTERED && block->serial > marked_serial)
        count(RULE_MEMORY_LEAK, block->origin, &BLOCK, block->size);
    return false;
}

static void count_handle(const HandleType *type, Origin origin)
{
    count(RULE_HANDLE_LEAK, origin, type, 0);
}

static void report_leaks(const char *exempt_library)
{
    exempt = exempt_library;
    group_count = 0;
    blocks_visit(count_block);
    handles_visit(marked_serial, count_handle);
    for (const Group *group = groups; group < groups + group_count; group++) {
        Text size = {""};
        if (group->bytes > 0)
            text_add(&size, " (%" PRIu64 " bytes)", group->bytes);
        shim_report((Finding){.rule = group->rule, .call = group->origin, .origin = group->origin},
                    "%" PRIu64 " %s%s%s from here %s never released.", group->count,
                    group->type->name, group->count == 1 ? "" : "s", size.chars,
                    group->count == 1 ? "was" : "were");
    }
}

static void report_at_exit(void)
{
    if (shim_settings_now()->checks != CHECKS_STRICT)
        return;
    marked_serial = 0;
    report_leaks(NULL);
}
LISTEN(exiting, report_at_exit)

aclError api_aclshimMarkLeaks(void)
{
    marked_serial = call_serial();
    return ACL_SUCCESS;
}

aclError api_aclshimReportLeaks(void)
{
    report_leaks(NULL);
    return ACL_SUCCESS;
}

aclError api_aclshimReportOthersLeaks(void)
{
    report_leaks(origin_library(shim_call_origin()));
    return ACL_SUCCESS;
}
