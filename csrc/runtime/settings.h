/* The ACLNN_SHIM_* settings and the two ASCEND_* variables that we honour. */
#pragma once

#include "common/dtype.h"
#include "common/text.h"

enum { MAX_DEVICES = 64, MAX_THREADS = 256 };

typedef enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512 } Isa;
typedef enum { CHECKS_WARN, CHECKS_OFF, CHECKS_STRICT } CheckLevel;

typedef struct Profile Profile;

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
    bool muted[RULE_COUNT];
    bool nonfinite;
    int trace_file; /* these two are -1 if there is none */
    int findings_file;
} Settings;

SHARED const Settings *shim_settings(void);
/* Fails while a variable holds a bad value, since running on a default would mislead. */
SHARED int shim_settings_check(void);
const Settings *settings_load(void);

/* The dtypes that the profile in use leaves to a parameter: all, if it is silent. */
SHARED DtypeSet shim_profile_allows(const char *operator_name, const char *parameter);
/* On failure, returns null and adds the cause to `why`. Release the result with free. */
Profile *profile_read(const char *path, Text *why);
