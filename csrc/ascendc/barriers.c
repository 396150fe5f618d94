/* Waits between blocks. */
#include "ascendc/grid.h"

static Core *core_among_blocks(const aclshimSite *site)
{
    Core *core = core_at(site);
    if (core && core->block.count > MAX_WAITING_BLOCKS)
        core_fault(core, RULE_KERNEL_HANG,
                   "needs all blocks to run at once. There are %" PRId64 ", and the limit is %d.",
                   core->block.count, MAX_WAITING_BLOCKS);
    if (core)
        pipes_order_all(&core->pipes);
    return core;
}

static void stamp(BlockFlag *flag, const Core *core)
{
    flag->epoch = core->epoch > flag->epoch ? core->epoch : flag->epoch;
}

void aclshimCoreArrive(const aclshimSite *site, int flag)
{
    Core *core = core_among_blocks(site);
    if (!core)
        return;
    core_require_range(core, "its flag", flag, 0, BLOCK_FLAG_COUNT - 1);
    pthread_mutex_lock(&core->grid->lock);
    core->grid->arrivals[flag].count++;
    stamp(&core->grid->arrivals[flag], core);
    pthread_mutex_unlock(&core->grid->lock);
}

void aclshimCoreAwaitAll(const aclshimSite *site, int flag)
{
    Core *core = core_among_blocks(site);
    if (!core)
        return;
    core_require_range(core, "its flag", flag, 0, BLOCK_FLAG_COUNT - 1);
    core->wait = (Wait){.kind = WAIT_ALL, .id = flag};
    core_park(core);
}

void aclshimCoreSignal(const aclshimSite *site, int64_t block, int id, bool raises)
{
    Core *core = core_among_blocks(site);
    if (!core)
        return;
    core_require_range(core, "its block", block, 0, MAX_WAITING_BLOCKS - 1);
    core_require_range(core, "its event", id, 0, SIGNALS_PER_BLOCK - 1);
    core->wait = (Wait){raises ? WAIT_SIGNAL_DOWN : WAIT_SIGNAL_UP, id, block};
    core_park(core);
}

void core_take_turns(Core *core)
{
    enum { READS_IN_A_TURN = 1 << 16 };
    if (++core->global_reads % READS_IN_A_TURN != 0 || core->block.count > MAX_WAITING_BLOCKS)
        return;
    core->wait.kind = WAIT_TURN;
    core_park(core);
}

bool wait_try_to_end(Core *core)
{
    const Wait *wait = &core->wait;
    if (wait->kind == WAIT_TURN)
        return true;
    BlockFlag *flag = NULL;
    if (wait->kind == WAIT_ALL) {
        flag = &core->grid->arrivals[wait->id];
        if (flag->count < (core->waits_passed[wait->id] + 1) * core->block.count)
            return false;
        core->waits_passed[wait->id]++;
    } else {
        flag = &core->grid->signals[wait->block][wait->id];
        if (flag->count != (wait->kind == WAIT_SIGNAL_UP))
            return false;
        flag->count = !flag->count;
        stamp(flag, core);
    }
    core->epoch = (core->epoch > flag->epoch ? core->epoch : flag->epoch) + 1;
    return true;
}

Text wait_text(const Core *core)
{
    const Wait *wait = &core->wait;
    Text text = {""};
    if (wait->kind == WAIT_ALL)
        text_add(&text, "waits for %" PRId64 " blocks, and only %" PRId64 " come here.",
                 core->block.count,
                 core->grid->arrivals[wait->id].count -
                     core->waits_passed[wait->id] * core->block.count);
    else
        text_add(&text, "waits for event %d of block %" PRId64 ", and no block will %s it.",
                 wait->id, wait->block, wait->kind == WAIT_SIGNAL_UP ? "set" : "take");
    return text;
}
