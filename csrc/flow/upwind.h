/* The mean of what leaves a zone through one face in a step, less the zone's own mean.
 *
 * It is of fifth order in space and time for a wave that crosses the share `courant` of the zone
 * (Daru and Tenaud, J. Comput. Phys. 193, 563), and is kept within the monotonicity-preserving
 * bounds of Suresh and Huynh (J. Comput. Phys. 136, 83), which leave smooth extrema alone. */
#ifndef PF_FLOW_UPWIND_H
#define PF_FLOW_UPWIND_H

#include "flow/arithmetic.h"

/* The arguments are four successive differences between zones, going with the wave; `ahead` is the
 * one across the face. */
PF_INLINE vfloat outflow(vfloat courant, vfloat far_behind, vfloat behind, vfloat ahead,
                         vfloat far_ahead) {
    const vfloat zero = {0}, stays = 1.0f - courant;
    const vfloat before = behind - far_behind, bend = ahead - behind, after = far_ahead - ahead;
    const vfloat third = after - bend, fourth = third - (bend - before);
    vfloat series = third - (0.4f + 0.2f * courant) * fourth;
    series = bend + (0.5f - 0.25f * courant) * series;
    series = 0.5f * ahead - (1.0f / 6 + 1.0f / 6 * courant) * series;

    const vfloat reach = stays * (2.0f - courant), steepest = reach * behind;
    const vfloat middle = 0.5f * (ahead - minmod(bend, after));
    const vfloat curved = 0.5f * steepest + 2.0f / 3 * reach * minmod(before, bend);
    const vfloat least = v_min(zero, v_max(v_min(ahead, middle), v_min(steepest, curved)));
    const vfloat most = v_max(zero, v_min(v_max(ahead, middle), v_max(steepest, curved)));
    return clamp(stays * series, least, most);
}

/* The same to sixth order, from one more difference and with no bounds. Its stencil is centred on
 * the face, so it hardly damps a wave however few zones that spans. */
PF_INLINE vfloat centred_outflow(vfloat courant, vfloat far_behind, vfloat behind, vfloat ahead,
                                 vfloat far_ahead, vfloat farthest) {
    const vfloat before = behind - far_behind, bend = ahead - behind, after = far_ahead - ahead;
    const vfloat third = after - bend, fourth = third - (bend - before);
    const vfloat fifth = (farthest - far_ahead - after) - third - fourth;
    vfloat series = fourth + (0.5f - 1.0f / 6 * courant) * fifth;
    series = third - (0.4f + 0.2f * courant) * series;
    series = bend + (0.5f - 0.25f * courant) * series;
    return (1.0f - courant) * (0.5f * ahead - (1.0f / 6 + 1.0f / 6 * courant) * series);
}

/* `outflow` for a flow that goes `up` the axis or down it. `jumps` points at the face. */
PF_INLINE vfloat upwind(vint up, vfloat courant, const float *jumps, int64_t gap) {
    const vfloat below = v_load(jumps - gap), above = v_load(jumps + gap);
    const vfloat far = choose(up, v_load(jumps - 2 * gap), v_load(jumps + 2 * gap));
    const vfloat along =
        outflow(courant, far, choose(up, below, above), v_load(jumps), choose(up, above, below));
    return choose(up, along, -along);
}

#endif
