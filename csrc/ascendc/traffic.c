/* Races in global memory: between the two copy pipes of a block, and between blocks. */
#include <stdlib.h>

#include "ascendc/grid.h"

enum { MAX_TOUCHES = 1 << 20 }; /* later ones are not searched for races */

void traffic_start(Traffic *traffic)
{
    traffic->open_count = 0;
    traffic->write_count = 0;
}

static void widen(Range *hull, Range bytes)
{
    hull->begin = hull->end > 0 && hull->begin < bytes.begin ? hull->begin : bytes.begin;
    hull->end = hull->end > bytes.end ? hull->end : bytes.end;
}

static bool make_room(TouchLog *log)
{
    if (log->count < log->capacity)
        return true;
    const size_t capacity = log->capacity ? 2 * log->capacity : 256;
    Touch *touches =
        capacity <= MAX_TOUCHES ? realloc(log->touches, capacity * sizeof *touches) : NULL;
    if (touches)
        *log = (TouchLog){touches, log->count, capacity};
    return touches != NULL;
}

void traffic_flush(Core *core)
{
    Grid *grid = core->grid;
    Traffic *traffic = &core->traffic;
    pthread_mutex_lock(&grid->lock);
    for (const Touch *touch = traffic->open; touch < traffic->open + traffic->open_count; touch++) {
        widen(&grid->regions[touch->region].hulls[touch->use != GLOBAL_READ], touch->bytes);
        if (grid->call->blocks > 1 && make_room(&grid->touches))
            grid->touches.touches[grid->touches.count++] = *touch;
    }
    pthread_mutex_unlock(&grid->lock);
    traffic->open_count = 0;
}

static void check_earlier_writes(Core *core, const Region *region, Range bytes)
{
    const Traffic *traffic = &core->traffic;
    const int32_t known = core->pipes.clocks[ACLSHIM_PIPE_MTE2].after[ACLSHIM_PIPE_MTE3];
    for (unsigned i = 0; i < traffic->write_count && i < RECENT_WRITES; i++)
        if (traffic->writes[i].time > known && traffic->writes[i].bytes.begin < bytes.end &&
            bytes.begin < traffic->writes[i].bytes.end)
            core_report(core, RULE_KERNEL_PIPE_RACE,
                        "reads bytes of %.100s that %.300s writes, and nothing orders the two "
                        "(MTE3_MTE2).",
                        region->name,
                        pipes_instruction_text(&core->pipes, traffic->writes[i].time).chars);
}

void traffic_record(Core *core, const Region *region, Range bytes, GlobalAccess access)
{
    Traffic *traffic = &core->traffic;
    const uintptr_t whole_end = bytes.end;
    if (access.may_be_rounded_up)
        bytes.end -= (uintptr_t)min_i64(BLOCK_BYTES, (int64_t)(bytes.end - bytes.begin)) - 1;
    if (access.pipe == ACLSHIM_PIPE_MTE2)
        check_earlier_writes(core, region, bytes);
    if (access.pipe == ACLSHIM_PIPE_MTE3) {
        const unsigned slot = traffic->write_count++ % RECENT_WRITES;
        traffic->writes[slot].bytes = bytes;
        traffic->writes[slot].time = core->pipes.now;
    }
    const uintptr_t slack = whole_end - bytes.end; /* the previous tile was cut short too */
    const int16_t number = (int16_t)(region - core->grid->regions);
    for (Touch *touch = traffic->open; touch < traffic->open + traffic->open_count; touch++)
        if (touch->site.line == core->site.line && touch->region == number &&
            touch->use == (int)access.use && touch->epoch == core->epoch &&
            touch->bytes.begin <= whole_end && bytes.begin <= touch->bytes.end + slack) {
            widen(&touch->bytes, bytes);
            return;
        }
    if (traffic->open_count == OPEN_TOUCHES)
        traffic_flush(core);
    traffic->open[traffic->open_count++] = (Touch){
        bytes, core->site, (int32_t)core->block.index, core->epoch, number, (int16_t)access.use};
}

static int by_epoch_and_address(const void *left, const void *right)
{
    const Touch *a = left;
    const Touch *b = right;
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch ? -1 : 1;
    if (a->bytes.begin != b->bytes.begin)
        return a->bytes.begin < b->bytes.begin ? -1 : 1;
    return a->block != b->block ? a->block - b->block : a->site.line - b->site.line;
}

/* Of the touches so far, the one that reaches furthest, and the furthest of any other block. */
typedef struct {
    const Touch *first;
    const Touch *second;
} Leaders;

static void compete(Leaders *leaders, const Touch *touch)
{
    if (!leaders->first || touch->bytes.end > leaders->first->bytes.end) {
        if (leaders->first && leaders->first->block != touch->block)
            leaders->second = leaders->first;
        leaders->first = touch;
    } else if (touch->block != leaders->first->block &&
               (!leaders->second || touch->bytes.end > leaders->second->bytes.end)) {
        leaders->second = touch;
    }
}

static void report_race(Grid *grid, const Touch *touch, const Touch *other)
{
    static const char *const VERBS[] = {"reads", "writes", "atomically changes"};
    const Region *region = &grid->regions[touch->region];
    const uintptr_t end = touch->bytes.end < other->bytes.end ? touch->bytes.end : other->bytes.end;
    Text what = {""};
    text_add(&what,
             "%s bytes %" PRIdPTR " to %" PRIdPTR " of %.100s, which block %d %s at %.220s, and "
             "nothing orders the two.",
             VERBS[touch->use], (intptr_t)(touch->bytes.begin - region->pointer),
             (intptr_t)(end - region->pointer), region->name, other->block, VERBS[other->use],
             site_text(&other->site).chars);
    grid_note(grid, RULE_KERNEL_BLOCK_RACE, &touch->site, touch->block, &what);
}

void touches_find_races(Grid *grid)
{
    TouchLog *log = &grid->touches;
    const size_t count = grid->fault.rule == RULE_NONE ? log->count : 0;
    if (count > 0)
        qsort(log->touches, count, sizeof(Touch), by_epoch_and_address);
    Leaders leaders[GLOBAL_USE_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        const Touch *touch = &log->touches[i];
        if (i > 0 && touch[-1].epoch != touch->epoch)
            memset(leaders, 0, sizeof leaders);
        for (int use = 0; use < GLOBAL_USE_COUNT; use++) {
            const Touch *first = leaders[use].first;
            const Touch *other =
                first && first->block == touch->block ? leaders[use].second : first;
            if (other && other->bytes.end > touch->bytes.begin &&
                (use != touch->use || use == GLOBAL_WRITE))
                report_race(grid, touch, other);
        }
        compete(&leaders[touch->use], touch);
    }
    free(log->touches);
}
