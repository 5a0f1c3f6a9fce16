/* One step of the flow along one axis, for a stretch of a bundle of lines. */
#ifndef PF_FLOW_LINE_H
#define PF_FLOW_LINE_H

#include "flow/fluid.h"

/* A stretch, halos included, has at most PF_STRETCH values. Its work arrays lie PF_WORK_PITCH
 * apart: there is room for a vector's overrun, and they do not share cache sets. */
enum { PF_STRETCH = 1280, PF_WORK_PITCH = PF_STRETCH + 5 * PF_MAX_LANES };
enum { PF_WORK_ARRAYS = 28, PF_WORK_PER_SPECIES = 3 };

/* The floats before a stretch's first value: its halo, and room for loops to start on a vector. */
static inline int64_t pf_margin(int64_t gap) {
    return (PF_FLOW_HALO * gap / PF_MAX_LANES + 2) * PF_MAX_LANES;
}

/* Where the next bundle's high and low parts lie: a cache line every `stride` floats. */
typedef struct {
    const float *at[PF_SHARES][2];
    int64_t stride[PF_SHARES][2];
} pf_coming;

/* Field f starts at f * pitch in `high`, `jumps` and `change`. They and `work` point at the
 * stretch's first value, with a margin on either side. Neighbours lie `gap` apart, and a jump is
 * the next one's value less a zone's own. */
typedef struct {
    const pf_fluid *fluid;
    int normal; /* the field of the velocity along the lines */
    float step; /* dt / dx */
    bool spares_ripples;
    bool of_departure; /* whether the jumps are those of flow/departure.h */
    int64_t values, gap, pitch;
    const float *high, *jumps, *light;
    float *change, *work;
    const pf_coming *coming;
    int64_t start; /* the values of the bundle before this stretch */
} pf_line;

/* Called in turn, they fill `change`. Each conserves every species, momentum and energy. */
PF_DECLARE_VARIANTS(void, pf_flow_move, (pf_line));
PF_DECLARE_VARIANTS(void, pf_flow_remap, (pf_line));

#endif
