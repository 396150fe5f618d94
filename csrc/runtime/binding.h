/* One tensor that phase 1 was given, and the address that it has now. */
#pragma once

#include "common/footprint.h"
#include "common/interval.h"

typedef enum { ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_UPDATE = 3 } AccessMode;

#define STORAGE_UNDECLARED INT64_MIN

/* The tensor as the caller described it, for the checks. Steps may slice or reshape it. */
typedef struct {
    const char *name;
    Footprint bytes; /* counted from its data pointer */
    uint64_t layout; /* equal for views that visit their bytes in the same order */
    uint64_t grid;   /* equal for views whose elements lie equally far apart, whatever their size */
    int64_t storage; /* in bytes */
    bool repeats;    /* two of its elements share an address */
} View;

typedef struct {
    void *address;
    const void *tensor; /* its handle */
    int parameter;      /* its place in the signature; the members of a list share one */
    int siblings;       /* how many bindings that parameter has */
    AccessMode mode;
    View view;
    Interval span; /* scratch for the checks */
} Binding;
