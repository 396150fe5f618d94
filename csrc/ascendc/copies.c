/* Copies between global memory and the unified buffer, and inside it. */
#include <math.h>

#include "ascendc/elements.h"
#include "ascendc/grid.h"

static int64_t row_length(Core *core, const aclshimLocal *local, const aclshimRows *rows)
{
    const Settings *settings = &core->grid->settings;
    local_require_aligned(core, local, BLOCK_BYTES);
    core_require_range(core, "its length in bytes", rows->length, 0, UINT32_MAX);
    if (rows->isExact && (settings->soc == SOC_910A || settings->soc == SOC_310P))
        core_object(core, RULE_KERNEL_INSTRUCTION, "is not on the %s. Copy whole blocks.",
                    settings->chip);
    if (rows->isExact || rows->length % BLOCK_BYTES == 0)
        return rows->length;
    core_report(core, RULE_KERNEL_PARTIAL_BLOCK,
                "is given %" PRId64 " bytes, and copies only the %" PRId64 " in whole blocks.",
                rows->length, rows->length / BLOCK_BYTES * BLOCK_BYTES);
    return rows->length / BLOCK_BYTES * BLOCK_BYTES;
}

static int64_t whole_blocks(int64_t bytes)
{
    return ceil_div(bytes, BLOCK_BYTES) * BLOCK_BYTES;
}

static void read_row(Core *core, Span to, aclshimGlobal from, int64_t length, bool is_exact)
{
    const Window window = global_use(
        core, from, length, (GlobalAccess){GLOBAL_READ, ACLSHIM_PIPE_MTE2, !is_exact, NULL});
    if (window.size < length) {
        memset(to.bytes, 0, (size_t)length);
        memset(to.marks, mark_new_origin(core, true), (size_t)length);
    }
    memcpy(to.bytes + window.skipped, window.bytes, (size_t)window.size);
    if (core->is_checking)
        memset(to.marks + window.skipped, WRITTEN, (size_t)window.size);
}

void aclshimCoreCopyIn(const aclshimSite *site, aclshimLocal to, aclshimGlobal from,
                       const aclshimRows *rows)
{
    Core *core = core_at(site);
    if (!core)
        return;
    core_take_turns(core);
    const int64_t length = row_length(core, &to, rows);
    const int64_t width = whole_blocks(rows->leftPadding + length + rows->rightPadding);
    const int size = (int)element_bytes(to.dtype, 1);
    for (int64_t row = 0; length > 0 && row < rows->count; row++) {
        const Span target = local_use(core, &to, row * (width + rows->targetGap), width, COPY_IN);
        if (rows->fillsPadding && width > length) {
            fill_elements(target.bytes, rows->paddingBits, size, width / size);
            memset(target.marks, WRITTEN, (size_t)width);
        }
        read_row(core, span_after(target, rows->leftPadding), from, length, rows->isExact);
        from.at += (uintptr_t)(length + rows->sourceGap);
    }
}

static void combine(Core *core, uint8_t *target, const uint8_t *source, int64_t size)
{
    const aclDataType dtype = core->atomic_dtype;
    const aclshimFold fold = core->atomic_fold;
    pthread_mutex_lock(&core->grid->lock);
    for (int64_t i = 0; i < size / dtype_size(dtype); i++) {
        const double a = number_at(dtype, target, i);
        const double b = number_at(dtype, source, i);
        if (fold == ACLSHIM_SUM && !is_real(dtype))
            integer_put(dtype, target, i, (int64_t)a + (int64_t)b);
        else if (fold == ACLSHIM_SUM)
            number_put(dtype, target, i, a + b);
        else if (isnan(b) || (fold == ACLSHIM_MAXIMUM ? b > a : b < a))
            number_put(dtype, target, i, b);
    }
    pthread_mutex_unlock(&core->grid->lock);
}

void aclshimCoreCopyOut(const aclshimSite *site, aclshimGlobal to, aclshimLocal from,
                        const aclshimRows *rows)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const int64_t length = row_length(core, &from, rows);
    const bool is_atomic = core->atomic_dtype != ACL_DT_UNDEFINED;
    const bool adds = is_atomic && core->atomic_fold == ACLSHIM_SUM;
    for (int64_t row = 0; length > 0 && row < rows->count; row++) {
        const Span source = local_use(core, &from, row * (whole_blocks(length) + rows->sourceGap),
                                      length, COPY_OUT);
        const Window window =
            global_use(core, to, length,
                       (GlobalAccess){is_atomic ? GLOBAL_ATOMIC : GLOBAL_WRITE, ACLSHIM_PIPE_MTE3,
                                      false, adds ? source.bytes : NULL});
        if (!window.region->is_scratch)
            marks_require_written(core, source.marks + window.skipped, window.size, "copies out");
        if (is_atomic)
            combine(core, window.bytes, source.bytes + window.skipped, window.size);
        else
            memcpy(window.bytes, source.bytes + window.skipped, (size_t)window.size);
        to.at += (uintptr_t)(length + rows->targetGap);
    }
}

void aclshimCoreCopyWithin(const aclshimSite *site, aclshimLocal to, aclshimLocal from,
                           const aclshimRows *rows)
{
    Core *core = core_at(site);
    if (!core)
        return;
    local_require_aligned(core, &from, BLOCK_BYTES);
    const int64_t length = row_length(core, &to, rows);
    for (int64_t row = 0; row < rows->count; row++) {
        const Span source =
            local_use(core, &from, row * (length + rows->sourceGap), length, VECTOR_READ);
        span_copy(local_use(core, &to, row * (length + rows->targetGap), length, VECTOR_WRITE),
                  source, length);
    }
}

void aclshimCoreFillGlobal(const aclshimSite *site, aclshimGlobal to, aclshimLocal value,
                           int64_t count)
{
    Core *core = core_at(site);
    if (!core)
        return;
    core_require_range(core, "its count", count, 0, INT64_C(1) << 48);
    const int size = dtype_size(value.dtype);
    const Window window = global_use(
        core, to, count * size, (GlobalAccess){.use = GLOBAL_WRITE, .pipe = ACLSHIM_PIPE_MTE3});
    fill_elements(window.bytes, (uint64_t)value.at, size, window.size / size);
    pipes_order_all(&core->pipes);
}

void aclshimCoreSetAtomic(const aclshimSite *site, aclshimFold fold, aclDataType dtype)
{
    Core *core = core_at(site);
    if (!core)
        return;
    if (dtype != ACL_DT_UNDEFINED && (dtype_size(dtype) < 1 || dtype_size(dtype) > 4))
        core_fault(core, RULE_KERNEL_INSTRUCTION, "is given %s, and takes dtypes of 1 to 4 bytes.",
                   dtype_name(dtype));
    core->atomic_fold = fold;
    core->atomic_dtype = dtype;
}
