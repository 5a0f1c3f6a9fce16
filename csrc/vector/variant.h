/* The vector variants that the kernels are compiled for, and the choice among them at run time. */
#ifndef PF_VARIANT_H
#define PF_VARIANT_H

#include <stdbool.h>

/* The baseline is four lanes of whatever the compiler targets: SSE2 on x86-64, NEON on Arm.
 * No run uses PF_SCALAR. Only the kernels of the light's step have it, for `pyf3d bench`. */
typedef enum { PF_BASELINE, PF_AVX2, PF_AVX512, PF_VARIANT_COUNT, PF_SCALAR } pf_variant;

/* Arrays that kernels load by whole vectors are padded to a multiple of this many floats. */
#define PF_MAX_LANES 16

bool pf_variant_available(pf_variant variant);
const char *pf_variant_name(pf_variant variant);
static inline int pf_variant_lanes(pf_variant variant) {
    return variant == PF_SCALAR ? 1 : 4 << variant;
}

/* In a *.simd.c file, PF_VARIANT(f) names this compilation's copy of f. */
#define PF_PASTE(name, suffix) name##_##suffix
#define PF_SUFFIXED(name, suffix) PF_PASTE(name, suffix)
#define PF_VARIANT(name) PF_SUFFIXED(name, PF_SUFFIX)

#define PF_DECLARE_VARIANTS(result, name, arguments)                                               \
    result name##_scalar arguments;                                                                \
    result name##_baseline arguments;                                                              \
    result name##_avx2 arguments;                                                                  \
    result name##_avx512 arguments

#if defined(__x86_64__) && !defined(PF_BASELINE_ONLY)
#define PF_SELECT(variant, name)                                                                   \
    ((variant) == PF_AVX512 ? name##_avx512 : (variant) == PF_AVX2 ? name##_avx2 : name##_baseline)
#else
#define PF_SELECT(variant, name) ((void)(variant), name##_baseline)
#endif
#if defined(PF_BASELINE_ONLY)
#define PF_SELECT_OR_SCALAR PF_SELECT
#else
#define PF_SELECT_OR_SCALAR(variant, name)                                                         \
    ((variant) == PF_SCALAR ? name##_scalar : PF_SELECT(variant, name))
#endif

#endif
