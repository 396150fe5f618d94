/* Operators that make a NaN or an infinity out of finite inputs. */
#include "checks/listeners.h"

#define DEFINE_SCAN(name, Bits)                                                                    \
    static bool name(const char *data, size_t size, Bits exponent)                                 \
    {                                                                                              \
        unsigned found = 0;                                                                        \
        for (size_t at = 0; at < size; at += sizeof(Bits)) {                                       \
            Bits bits;                                                                             \
            memcpy(&bits, data + at, sizeof bits);                                                 \
            found |= (bits & exponent) == exponent;                                                \
        }                                                                                          \
        return found;                                                                              \
    }

DEFINE_SCAN(scan_16, uint16_t)
DEFINE_SCAN(scan_32, uint32_t)
DEFINE_SCAN(scan_64, uint64_t)

bool shim_holds_nonfinite(const void *data, size_t size, aclDataType dtype)
{
    switch (dtype) {
    case ACL_FLOAT16:
    case ACL_COMPLEX32: return scan_16(data, size, 0x7c00);
    case ACL_BF16: return scan_16(data, size, 0x7f80);
    case ACL_FLOAT:
    case ACL_COMPLEX64: return scan_32(data, size, 0x7f800000);
    case ACL_DOUBLE:
    case ACL_COMPLEX128: return scan_64(data, size, UINT64_C(0x7ff) << 52);
    default: return false;
    }
}

static bool is_finite(const Access *access)
{
    Runs runs = runs_of(&access->bytes);
    do {
        if (shim_holds_nonfinite((const void *)runs.at, (size_t)access->bytes.run, access->dtype))
            return false;
    } while (runs_next(&runs));
    return true;
}

bool checks_inputs_are_finite(const Task *task)
{
    for (const Access *access = task->accesses; access < task->accesses + task->access_count;
         access++)
        if ((access_is_input(access) || access->is_updated) && !is_finite(access))
            return false;
    return true;
}

const Access *checks_find_nonfinite_output(const Task *task)
{
    for (const Access *access = task->accesses; access < task->accesses + task->access_count;
         access++)
        if ((access->mode & ACCESS_WRITE) && access != task->workspace && !is_finite(access))
            return access;
    return NULL;
}

void checks_report_nonfinite(const Task *task, const Access *output)
{
    shim_report(finding_about(RULE_NONFINITE_RESULT, task, output),
                "%s holds a NaN or an infinity, and all inputs were finite.", output->name);
}
