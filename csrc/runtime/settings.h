/* The ACLNN_SHIM_* settings and the two ASCEND_* variables that we honour. */
#pragma once

#include "runtime/dtype_changes.h"
#include "runtime/profile.h"

enum { MAX_DEVICES = 64, MAX_THREADS = 256 };

typedef enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512 } Isa;
typedef enum { CHECKS_WARN, CHECKS_OFF, CHECKS_STRICT } CheckLevel;

typedef struct {
    Soc soc;
    const char *chip;
    uint64_t quirks; /* a bit for each Quirk */
    CheckLevel checks;
    bool deferred;
    bool launch_blocking;
    Isa isa;
    int threads;
    int devices;
    int visible_devices;
    uint64_t memory; /* per device; 0 leaves it to the SoC */
    Profile *profile;
    DtypeChanges dtype_changes;
    bool muted[RULE_COUNT];
    bool nonfinite;
    bool is_traced;
    uint64_t generation; /* it rises with each change */
} Settings;

/* Plan functions run outside the lock, and use shim_settings instead. */
SHARED const Settings *shim_settings_now(void);
/* Fails while a variable holds a bad value, since running on a default would mislead. */
SHARED int shim_settings_check(void);
const Settings *settings_load(void);
