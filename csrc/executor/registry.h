/* Operators by name. A program's own may have the name of a built-in one, as on a device. */
#pragma once

#include "executor/operator.h"

enum { MAX_OPERATORS = 4096 };

/* These two take the lock themselves. A built-in operator is found first. */
void registry_add_built_in(const OperatorSpec *const *specs, int count)
    SHARED_AS(registry_add_built_in);
const OperatorSpec *registry_find(const char *name) SHARED_AS(registry_find);

/* Returns false if the registry is full. */
bool registry_add(const OperatorSpec *spec);
const OperatorSpec *registry_find_custom(const char *name);
