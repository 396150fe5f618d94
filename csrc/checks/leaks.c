/* What is still live at exit, grouped by the call that made it. */
#include "checks/checks.h"
#include "checks/listeners.h"

enum { MAX_GROUPS = 256 };

typedef struct {
    Rule rule;
    Origin origin;
    const char *kind;
    uint64_t count;
    uint64_t bytes;
} Group;

static Group groups[MAX_GROUPS];
static int group_count;
static Origin finalizer;

void checks_finalized(void)
{
    finalizer = shim_call_origin();
}

/* A shared library that shuts the runtime down itself is a framework, which leaves its pools of
 * memory, streams and events to the system. All calls through an FFI have one site, and so are told
 * apart from it. */
static bool is_pooled(Origin origin)
{
    const char *framework = origin_library(finalizer);
    return *framework && strncmp(origin.name, "aclrt", strlen("aclrt")) == 0 &&
           origin.site != finalizer.site && strcmp(origin_library(origin), framework) == 0;
}

static void count(Rule rule, Origin origin, const char *kind, size_t bytes)
{
    Group *group = groups;
    while (group < groups + group_count &&
           (group->origin.name != origin.name || group->origin.site != origin.site))
        group++;
    if (group == groups + MAX_GROUPS)
        return;
    if (group == groups + group_count)
        groups[group_count++] = (Group){.rule = rule, .origin = origin, .kind = kind};
    group->count++;
    group->bytes += bytes;
}

static bool count_block(Interval *span, void *unused)
{
    (void)unused;
    const Block *block = CONTAINER_OF(span, Block, span);
    if (block->kind != BLOCK_FREED && block->kind != BLOCK_BORROWED)
        count(RULE_MEMORY_LEAK, block->origin, "block", block->size);
    return false;
}

static void count_handle(const char *kind, Origin origin)
{
    count(RULE_HANDLE_LEAK, origin, kind, 0);
}

void leaks_report(void)
{
    blocks_visit(count_block);
    handles_visit(count_handle);
    for (const Group *group = groups; group < groups + group_count; group++) {
        if (is_pooled(group->origin))
            continue;
        Text size = {""};
        if (group->bytes > 0)
            text_add(&size, " (%" PRIu64 " bytes)", group->bytes);
        shim_report((Finding){.rule = group->rule, .call = group->origin, .origin = group->origin},
                    "%" PRIu64 " %s%s%s from here %s never released.", group->count, group->kind,
                    group->count == 1 ? "" : "s", size.chars, group->count == 1 ? "was" : "were");
    }
}
