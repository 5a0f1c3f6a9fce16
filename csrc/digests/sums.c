// What is summed is a count for each value: an integer that differs by 1 for neighbouring floats,
// or for doubles cut to 32 places. Near zero the counts go in even steps of about 1e-13, since the
// foot of a ramp such as 1 + tanh(z) is all rounding error.
#include "digests/sums.h"

#include <math.h>

static inline int64_t count_of_float(float value) {
    const union {
        float value;
        int32_t bits;
    } least = {0x1p-20f}, raised = {fabsf(value) + least.value};
    const int64_t size = raised.bits - least.bits;
    return value < 0 ? -size : size;
}

static inline int64_t count_of_double(double value) {
    const union {
        double value;
        int64_t bits;
    } least = {0x1p-10}, raised = {fabs(value) + least.value};
    const int64_t size = (raised.bits - least.bits) >> 20;
    return value < 0 ? -size : size;
}

// The finaliser of SplitMix64, as in pyf3d/driver/randomness.py.
static inline uint64_t mixed(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

pf_digest_sums pf_sum_box(const pf_box_values *box) {
    const int64_t *shape = box->shape, *start = box->start;
    const float *floats = box->values;
    const double *doubles = box->values;
    pf_digest_sums sums = {0};
    for (int64_t z = 0, zone = 0; z < shape[0]; z++)
        for (int64_t y = 0; y < shape[1]; y++) {
            const uint64_t row = mixed(mixed(start[0] + z + 1) + start[1] + y + 1);
            for (int64_t x = 0; x < shape[2]; x++, zone++) {
                const uint64_t key = mixed(row + start[2] + x + 1);
                const int64_t count =
                    box->single ? count_of_float(floats[zone]) : count_of_double(doubles[zone]);
                sums.plain += count;
                sums.weighted[0] += count * ((int64_t)key >> 56);
                sums.weighted[1] += count * ((int64_t)(key << 8) >> 56);
            }
        }
    return sums;
}
