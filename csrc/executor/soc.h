/* How the modelled SoC differs from others. csrc/catalog/socs.toml explains each trait. */
#pragma once
#include "executor/plan.h"

static inline bool soc_has(SocTrait trait)
{
    return (unsigned)trait >> shim_settings()->soc & 1U;
}
