/* Functions that libm lacks. */
#pragma once

double special_digamma(double x);
double special_erfinv(double y);
double special_logit(double x);
double special_sinc(double x);
