#include "vector/variant.h"

bool pf_variant_available(pf_variant variant) {
#if defined(PF_BASELINE_ONLY)
    return variant == PF_BASELINE;
#elif defined(__x86_64__)
    if (variant == PF_AVX2 || variant == PF_SCALAR)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (variant == PF_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
    return variant == PF_BASELINE || variant == PF_SCALAR;
}

const char *pf_variant_name(pf_variant variant) {
    static const char *const names[PF_VARIANT_COUNT] = {"baseline", "avx2", "avx512"};
    return names[variant];
}
