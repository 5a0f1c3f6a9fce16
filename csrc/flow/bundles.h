/* How a sweep cuts the box into bundles of neighbouring lines, and what it holds of one. */
#ifndef PF_FLOW_BUNDLES_H
#define PF_FLOW_BUNDLES_H

#include "flow/line.h"

enum { PF_BUNDLE = 16 }; /* lines: one cache line across */

/* Lines along y or z lie side by side. Those along x go end to end, each with its halos. */
typedef struct {
    int across, outer; /* the other two axes */
    int64_t lines;     /* in a whole bundle */
    int64_t pitch;     /* floats for one field of a bundle */
} pf_bundles;

static inline pf_bundles pf_bundles_of(const pf_fluid *fluid, int axis) {
    pf_bundles b;
    b.across = axis == 2 ? fluid->shape[1] > 1 : axis == 0 && fluid->shape[2] == 1 ? 1 : 2;
    b.outer = 3 - axis - b.across;
    const int64_t length = fluid->shape[axis] + 2 * PF_FLOW_HALO;
    const int64_t most = axis < 2 ? PF_BUNDLE : length < PF_STRETCH ? PF_STRETCH / length : 1;
    b.lines = fluid->shape[b.across] < most ? fluid->shape[b.across] : most;
    b.pitch = ((length * b.lines / PF_MAX_LANES + 4) | 1) * PF_MAX_LANES;
    return b;
}

/* High and low parts, jumps, changes, the background and its changes; and the light. */
static inline int64_t pf_bundle_arrays(const pf_fluid *fluid) {
    return (fluid->held ? 6 : 4) * fluid->fields + 1;
}

#endif
