/* The OpenBLAS that we ship, loaded at first use. Kernels reach it through `gemm` and lapack.h. */
#pragma once

#include <stddef.h>

#include "aclnn/acl_meta.h"

enum { CBLAS_ROW_MAJOR = 101, CBLAS_NO_TRANS = 111, CBLAS_TRANS };
enum { CBLAS_UPPER = 121, CBLAS_LOWER, CBLAS_NON_UNIT = 131, CBLAS_UNIT, CBLAS_LEFT = 141 };

#define GEMM_TYPE(Factor)                                                                          \
    (int, int, int, int, int, int, Factor, const void *, int, const void *, int, Factor, void *,   \
     int)
#define TRSM_TYPE(Factor)                                                                          \
    (int, int, int, int, int, int, int, Factor, const void *, int, void *, int)

/* Fortran takes everything by address, and then the length of each string. */
typedef const int *Int;
typedef void Getrf(Int m, Int n, void *a, Int lda, int *pivots, int *info);
typedef void Getrs(const char *trans, Int n, Int nrhs, const void *a, Int lda, const int *pivots,
                   void *b, Int ldb, int *info, size_t);
typedef void Geqrf(Int m, Int n, void *a, Int lda, void *tau, void *work, Int lwork, int *info);
typedef void Orgqr(Int m, Int n, Int k, void *a, Int lda, const void *tau, void *work, Int lwork,
                   int *info);
typedef void Geqrt(Int m, Int n, Int nb, void *a, Int lda, void *t, Int ldt, void *work, int *info);
typedef void Gemqrt(const char *side, const char *trans, Int m, Int n, Int k, Int nb, const void *v,
                    Int ldv, const void *t, Int ldt, void *c, Int ldc, void *work, int *info,
                    size_t, size_t);
typedef void Gesdd(const char *jobz, Int m, Int n, void *a, Int lda, void *s, void *u, Int ldu,
                   void *vt, Int ldvt, void *work, Int lwork, int *iwork, int *info, size_t);
typedef void Gesvd(const char *jobu, const char *jobvt, Int m, Int n, void *a, Int lda, void *s,
                   void *u, Int ldu, void *vt, Int ldvt, void *work, Int lwork, int *info, size_t,
                   size_t);

/* Of each pair, the first is for DOUBLE and the second for COMPLEX128. */
typedef struct {
    void(*dgemm) GEMM_TYPE(double);
    void(*zgemm) GEMM_TYPE(const double *);
    void(*dtrsm) TRSM_TYPE(double);
    void(*ztrsm) TRSM_TYPE(const double *);
    Getrf *getrf[2];
    Getrs *getrs[2];
    Geqrf *geqrf[2];
    Orgqr *orgqr[2];
    Geqrt *geqrt[2];
    Gemqrt *gemqrt[2];
    Gesdd *dgesdd;
    Gesvd *dgesvd;
    void (*set_threads)(int);
} Blas;

/* For planners, on any number of threads at once. */
aclnnStatus blas_prepare(void);
/* For kernels, around their calls, once blas_prepare has passed. They do not nest. */
const Blas *blas_enter(void);
void blas_leave(void);
