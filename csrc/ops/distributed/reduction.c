#include "ops/distributed/reduction.h"

#include "common/float_mode.h"
#include "engine/isa.h"

ISA_DECLARE(MapKernel, add_kernel);
ISA_DECLARE(MapKernel, mul_kernel);
ISA_DECLARE(MapKernel, maximum_kernel);
ISA_DECLARE(MapKernel, minimum_kernel);

/* A loop needs aligned operands in whole blocks, which neither a message nor a buffer need be. */
static bool is_usable(const RankReduction *reduction, const char *address, int64_t count)
{
    return reduction->widen.count == 0 && count % BLOCK == 0 &&
           (uintptr_t)address % reduction->element_size == 0;
}

static const void *load(const RankReduction *reduction, Tile *to, const char *from, int64_t count)
{
    if (is_usable(reduction, from, count))
        return from;
    Tile narrow;
    memcpy(reduction->widen.count ? &narrow : to, from, (size_t)count * reduction->element_size);
    if (reduction->widen.count)
        conversion_apply(&reduction->widen, to, &narrow, count);
    return to;
}

static void combine(const Combiner *combiner, char *out, const char *const *parts, int part_count,
                    int64_t count)
{
    const RankReduction *reduction = (const RankReduction *)combiner;
    const FloatMode host = float_mode_enter();
    Tile total = {{0}};
    Tile next = {{0}};
    for (int64_t done = 0; done < count; done += TILE) {
        const int64_t length = min_i64(TILE, count - done);
        const size_t at = (size_t)done * reduction->element_size;
        const bool is_direct = is_usable(reduction, out + at, length);
        const void *inputs[MAX_MAP_INPUTS] = {load(reduction, &total, parts[0] + at, length)};
        for (int i = 1; i < part_count; i++) {
            inputs[1] = load(reduction, &next, parts[i] + at, length);
            reduction->loop(is_direct && i == part_count - 1 ? out + at : total.bytes, inputs,
                            length);
            inputs[0] = &total;
        }
        if (reduction->narrow.count)
            conversion_apply(&reduction->narrow, &next, &total, length);
        if (!is_direct)
            memcpy(out + at, reduction->narrow.count ? &next : &total,
                   (size_t)length * reduction->element_size);
    }
    float_mode_leave(host);
}

/* After this, unsigned numbers compare as signed ones do. */
static void flip_top_bit(void *to, const void *from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((uint64_t *)to)[i] = ((const uint64_t *)from)[i] ^ UINT64_C(1) << 63;
}

RankReduction shim_rank_reduction(HcclDataType type, HcclReduceOp operation)
{
    const MapKernel *kernels[] = {[HCCL_REDUCE_SUM] = ISA_PICK(add_kernel),
                                  [HCCL_REDUCE_PROD] = ISA_PICK(mul_kernel),
                                  [HCCL_REDUCE_MAX] = ISA_PICK(maximum_kernel),
                                  [HCCL_REDUCE_MIN] = ISA_PICK(minimum_kernel)};
    const aclDataType dtype = element_type(type).dtype;
    const aclDataType wide = dtype_is_half(dtype)                         ? ACL_FLOAT
                             : dtype_size(dtype) < 4                      ? ACL_INT32
                             : dtype == ACL_UINT32 || dtype == ACL_UINT64 ? ACL_INT64
                                                                          : dtype;
    RankReduction reduction = {.combiner = {combine},
                               .element_size = element_type(type).size,
                               .loop = kernels[operation]->loops[wide]};
    if (dtype != ACL_UINT64) {
        reduction.widen = conversion_between(dtype, wide);
        reduction.narrow = conversion_between(wide, dtype);
    } else if (operation == HCCL_REDUCE_MAX || operation == HCCL_REDUCE_MIN) {
        reduction.widen = reduction.narrow = (Conversion){1, {flip_top_bit}};
    }
    return reduction;
}
