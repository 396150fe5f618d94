/* What blocks find. They run on any thread, so their notes become findings when the run is over. */
#include "ascendc/grid.h"
#include "runtime/finding.h"

static bool is_fault(Rule rule)
{
    static const struct {
        const char *id;
        int status;
        bool is_advisory;
    } rows[] = {RULE_ROWS};
    return rows[rule].status != 0;
}

Text site_text(const aclshimSite *site)
{
    Text text = {""};
    text_add(&text, "%.200s:%d", basename(site->file), site->line);
    return text;
}

/* One note stands for a rule at a line: that of the lowest block. */
static Note *note_to_fill(Grid *grid, Rule rule, const aclshimSite *site, int64_t block)
{
    if (is_fault(rule)) {
        if (block >= grid->faulted_block)
            return NULL;
        grid->faulted_block = block;
        return &grid->fault;
    }
    for (Note *note = grid->notes; note < grid->notes + grid->note_count; note++)
        if (note->rule == rule && note->site.line == site->line && note->site.file == site->file)
            return block < note->block ? note : NULL;
    return grid->note_count < MAX_NOTES ? &grid->notes[grid->note_count++] : NULL;
}

void grid_note(Grid *grid, Rule rule, const aclshimSite *site, int64_t block, const Text *what)
{
    pthread_mutex_lock(&grid->lock);
    Note *note = note_to_fill(grid, rule, site, block);
    if (note) {
        *note = (Note){rule, *site, block, site_text(site)};
        text_add(&note->message, ", block %" PRId64 ": %s %.700s", block, site->function,
                 what->chars);
    }
    pthread_mutex_unlock(&grid->lock);
}

static bool is_heard(const Core *core, Rule rule)
{
    return core->is_checking && !core->grid->settings.muted[rule];
}

#define NOTE_FORMATTED(core, rule, format)                                                         \
    do {                                                                                           \
        Text what = {""};                                                                          \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        text_vadd(&what, format, values);                                                          \
        va_end(values);                                                                            \
        grid_note((core)->grid, rule, &(core)->site, (core)->block.index, &what);                  \
    } while (0)

void core_report(Core *core, Rule rule, const char *format, ...)
{
    if (is_heard(core, rule))
        NOTE_FORMATTED(core, rule, format);
}

void core_fault(Core *core, Rule rule, const char *format, ...)
{
    NOTE_FORMATTED(core, rule, format);
    core_exit(core);
}

void core_object(Core *core, Rule rule, const char *format, ...)
{
    if (!is_heard(core, rule))
        return;
    NOTE_FORMATTED(core, rule, format);
    core_exit(core);
}

void core_require_range(Core *core, const char *name, int64_t value, int64_t low, int64_t high)
{
    if (value < low || value > high)
        core_fault(core, RULE_KERNEL_ARGUMENT,
                   "has %" PRId64 " for %s, expected %" PRId64 " to %" PRId64 ".", value, name, low,
                   high);
}

void aclshimCoreTrap(const aclshimSite *site, const char *reason)
{
    Core *core = core_at(site);
    if (core)
        core_fault(core, RULE_KERNEL_ASSERT, "%s", reason);
}

void aclshimCoreRequireRange(const aclshimSite *site, const char *name, int64_t value, int64_t low,
                             int64_t high)
{
    Core *core = core_at(site);
    if (core)
        core_require_range(core, name, value, low, high);
}

static void publish(const Grid *grid, const Note *note)
{
    shim_report((Finding){.rule = note->rule,
                          .argument = site_text(&note->site).chars,
                          .call = grid->origin},
                "%s", note->message.chars);
}

void grid_publish(const Grid *grid, Fault *fault)
{
    for (const Note *note = grid->notes; note < grid->notes + grid->note_count; note++)
        if (note->block <= grid->faulted_block)
            publish(grid, note);
    if (grid->fault.rule == RULE_NONE)
        return;
    publish(grid, &grid->fault);
    *fault = (Fault){grid->fault.rule, grid->fault.message, .is_reported = true};
}
