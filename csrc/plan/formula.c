#include "plan/formula.h"

SHARED_FORMULA(formula_sum, 2, a + b);
SHARED_FORMULA(formula_product, 2, (a * b));
SHARED_FORMULA(formula_quotient, 2, a / b);
SHARED_FORMULA(formula_maximum, 2, larger(a, b));
SHARED_FORMULA(formula_add_product, 3, a + (b * c));
