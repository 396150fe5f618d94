/* Whitelists that were measured on a device. */
#pragma once

#include "common/dtype.h"
#include "common/text.h"

typedef struct Profile Profile;

/* On failure, returns null and adds the cause to `why`. */
Profile *profile_read(const char *path, Text *why);
/* A null profile passes in each of these. */
SHARED void shim_profile_hold(Profile *profile);
SHARED void shim_profile_release(Profile *profile);
/* The dtypes that it leaves to a parameter: all, if it is silent. It needs no lock. */
SHARED DtypeSet shim_profile_allows(const Profile *profile, const char *operator_name,
                                    const char *parameter);
