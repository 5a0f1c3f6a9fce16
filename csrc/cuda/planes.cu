// The power of a plane, and the moves of waves/move.h.
#include "cuda/sums.cuh"
#include "waves/ramp.h"

// The gridDim.y groups of a plane of `quads` float4 each sum a share of it, for add_shares.
extern "C" __global__ void plane_power(const float4 *planes, int64_t quads, double *shares) {
    const float4 *const plane = planes + blockIdx.x * quads;
    double sum = 0;
#pragma unroll 8
    for (int64_t i = blockIdx.y * blockDim.x + threadIdx.x; i < quads;
         i += gridDim.y * blockDim.x) {
        const float4 b = plane[i];
        sum += b.x * b.x + b.y * b.y + b.z * b.z + b.w * b.w;
    }
    sum = group_sum(sum);
    if (threadIdx.x == 0)
        shares[(int64_t)blockIdx.x * gridDim.y + blockIdx.y] = sum;
}

extern "C" __global__ void add_shares(const double *shares, int count, double *power) {
    const int own = threadIdx.x;
    const double sum = group_sum(own < count ? shares[(int64_t)blockIdx.x * count + own] : 0);
    if (threadIdx.x == 0)
        power[blockIdx.x] = sum;
}

// A thread to a column of one state, with the old values in registers. blockIdx.y is the state.
// `speed` and `detuning` have `stride` floats a plane.
extern "C" __global__ void move_along_z(float *wave, const float *__restrict__ speed,
                                        const float *__restrict__ detuning,
                                        const int *__restrict__ delay, float scale, int64_t planes,
                                        int64_t zones, int64_t pitch, int64_t stride) {
    const int64_t zone = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (zone >= zones)
        return;
    const int64_t floats = 2 * gridDim.y * pitch;
    float *const column = wave + 2 * blockIdx.y * pitch + zone;
    vcomplex old[PF_STENCIL];
#pragma unroll
    for (int k = 1; k < PF_STENCIL; k++)
        old[k] = c_load(column + (k - 1) * floats, pitch);
    for (int64_t z = 0; z < planes; z++) {
#pragma unroll
        for (int k = 1; k < PF_STENCIL; k++)
            old[k - 1] = old[k];
        old[PF_STENCIL - 1] = c_load(column + (z + 2 * PF_HALO) * floats, pitch);
        const int64_t at = z * stride + (stride > 1) * zone;
        const pf_ramped_weights weights =
            ramped_weights(speed[at] * scale, c_turn(detuning[at]), delay + z);
        vcomplex sum = c_make(0, 0);
#pragma unroll
        for (int k = 0; k < PF_STENCIL; k++)
            sum = c_add(sum, c_mul(weights.at[k], old[k]));
        c_store(column + (z + PF_HALO) * floats, pitch, sum);
    }
}

// The same for one real row.
extern "C" __global__ void move_real_along_z(float *wave, const float *__restrict__ speed,
                                             const bool *__restrict__ live, float scale,
                                             int64_t planes, int64_t zones, int64_t pitch,
                                             int64_t stride) {
    const int64_t zone = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (zone >= zones)
        return;
    float *const column = wave + PF_HALO * pitch + zone;
    float below = column[-pitch], here = column[0];
    for (int64_t z = 0; z < planes; z++) {
        const float above = column[(z + 1) * pitch];
        if (live[z])
            column[z * pitch] =
                upwind(speed[z * stride + (stride > 1) * zone] * scale, below, here, above);
        below = here;
        here = above;
    }
}

// Along x (gap 1) or y (gap nx), periodically, from a copy of the planes. blockIdx.y is the plane,
// and blockIdx.z the state, which has two `parts` or is real.
extern "C" __global__ void move_across(const float *old, float *wave, const float *speed,
                                       float scale, int64_t zones, int64_t pitch, int length,
                                       int gap, int64_t stride, int parts) {
    const int64_t zone = (int64_t)blockIdx.x * blockDim.x + threadIdx.x, z = blockIdx.y;
    if (zone >= zones)
        return;
    const int place = zone / gap % length;
    const pf_weights weights = departure_weights(speed[z * stride + (stride > 1) * zone] * scale);
    const int64_t own = (z * gridDim.z + blockIdx.z) * parts * pitch + zone;
    float re = 0, im = 0;
#pragma unroll
    for (int k = 0; k < PF_STENCIL; k++) {
        const int other = (place + k + PF_HALO * (length - 1)) % length;
        const float *const from = old + own + (int64_t)(other - place) * gap;
        re += weights.at[k] * from[0];
        im += weights.at[k] * from[(parts - 1) * pitch];
    }
    wave[own] = re;
    if (parts == 2)
        wave[own + pitch] = im;
}
