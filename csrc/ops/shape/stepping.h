/* Copies of views whose rows repeat one element, run backwards or skip every other one. */
#pragma once

#include "engine/isa.h"
#include "plan/plan.h"

/* Rows of a view, which go to dense memory. */
typedef struct {
    char *to;
    const char *from;
    int64_t count;
    int64_t length;
    int64_t pitch; /* these two are in bytes */
    int64_t step;
} SteppedRows;

typedef struct {
    void (*copy)(const SteppedRows *rows, int size);
} Stepper;

ISA_DECLARE(Stepper, stepper);

/* These do what plan_copy, plan_copy_in_order and a fill with 0 do, for any view. */
aclnnStatus plan_stepped_copy(Plan *plan, const Tensor *from, const Tensor *to);
aclnnStatus plan_stepped_copy_in_order(Plan *plan, const Tensor *from, const Tensor *to);
aclnnStatus plan_zeros(Plan *plan, const Tensor *to);
