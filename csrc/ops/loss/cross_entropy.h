/* What the plans of a cross entropy share with their row kernels. The weight is that of the
 * classes, and the row in has the log-probabilities. */
#pragma once

#include "engine/isa.h"
#include "plan/rows.h"

enum { SMOOTHING };                     /* the constant */
enum { CLASS, TERM, TERM_GRAD = TERM }; /* a row's values */

ISA_DECLARE(RowKernel, entropy_terms_kernel);
ISA_DECLARE(RowKernel, entropy_gradient_kernel);
