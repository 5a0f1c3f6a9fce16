// The peaks of a strip of zones. Neighbours mostly share a table's cell, so a cell's polynomial is
// worked out for a whole vector and kept in the lanes that lie in it, until none is left.
#pragma once

#include "kinetic/strips.h"

// The lanes of one vector that lie in one cell.
typedef struct {
    vint inside;
    const void *cell;
    int vector;
} visit;

enum { FREQUENCY, DAMPING, STRENGTH, SLOPE }; // the members of pf_peak

typedef struct {
    column values[PF_PEAK_VALUES];
    visit visits[STRIP];
    int visit_count;
} peaks;

PF_INLINE vfloat nearest_node(vfloat place) {
    const vfloat size = v_abs(place),
                 inner = only_where(size > 0.353553391f, v_splat(0.707106781f));
    const vfloat node = choose(size > 0.853553391f, v_splat(1), inner);
    return choose(place < 0.0f, -node, node);
}

// The polynomial in s and t that has `count` powers of each.
PF_INLINE vfloat layer_at(const float c[PF_NODES][PF_NODES], int count, vfloat s, vfloat t) {
    vfloat sum = v_splat(0);
#pragma GCC unroll 5
    for (int i = count - 1; i >= 0; i--) {
        vfloat row = v_splat(c[i][count - 1]);
#pragma GCC unroll 4
        for (int j = count - 2; j >= 0; j--)
            row = row * t + c[i][j];
        sum = i == count - 1 ? row : sum * s + row;
    }
    return sum;
}

PF_INLINE vfloat patch_at(const pf_patch *patch, int value, vfloat s, vfloat t, vfloat r) {
    const float (*c)[PF_NODES][PF_NODES] = patch->powers[value];
    const vfloat middle = layer_at(c[0], 5, s, t);
    if (!patch->warm)
        return middle;
    const vfloat tail = layer_at(c[2], 3, s, t) + r * (layer_at(c[3], 2, s, t) + r * c[4][0][0]);
    return middle + r * (layer_at(c[1], 4, s, t) + r * tail);
}

// `last` is the cell to try first, or NULL. Unless `whole`, only the frequency and the slope are
// found. False if memory runs out.
static inline bool look_up(pf_peak_table *table, const pf_patch **last, int vectors,
                           column coordinates[], bool whole, peaks *found) {
    const pf_patch *patch = *last;
    found->visit_count = 0;
    for (int i = 0; i < vectors; i++) {
        const vfloat x = coordinates[0][i], y = coordinates[1][i], z = coordinates[2][i];
        for (unsigned left = (1u << PF_LANES) - 1;; patch = NULL) {
            const int lane = __builtin_ctz(left);
            if (!patch &&
                !(patch = pf_peak_table_patch(table, (float[]){x[lane], y[lane], z[lane]})))
                return false;
            const vint inside = (x >= patch->low[0]) & (x < patch->high[0]) & (y >= patch->low[1]) &
                                (y < patch->high[1]) & (z >= patch->low[2]) & (z < patch->high[2]);
            const unsigned lanes = lane_bits(inside);
            if (!lanes)
                continue;
            found->visits[found->visit_count++] = (visit){inside, patch, i};
            vfloat s = (x - patch->middle[0]) * patch->scale[0];
            vfloat t = (y - patch->middle[1]) * patch->scale[1];
            if (patch->nearest[0])
                s = nearest_node(s);
            if (patch->nearest[1])
                t = nearest_node(t);
            const vfloat r = (z - patch->middle[2]) * patch->scale[2];
            for (int v = 0; v < PF_PEAK_VALUES; v++)
                if (whole || v == FREQUENCY || v == SLOPE)
                    found->values[v][i] =
                        choose(inside, patch_at(patch, v, s, t, r), found->values[v][i]);
            if (!(left &= ~lanes))
                break;
        }
    }
    *last = patch;
    return true;
}

// The same in a table of mixtures.
static inline bool look_up_mixed(pf_mixture_table *table, const pf_quadratic **last, int vectors,
                                 int axes, column coordinates[], peaks *found) {
    const pf_quadratic *cell = *last;
    found->visit_count = 0;
    for (int i = 0; i < vectors; i++)
        for (unsigned left = (1u << PF_LANES) - 1;; cell = NULL) {
            if (!cell) {
                float zone[PF_MOST_AXES];
                for (int a = 0; a < axes; a++)
                    zone[a] = coordinates[a][i][__builtin_ctz(left)];
                if (!(cell = pf_mixture_table_cell(table, zone)))
                    return false;
            }
            vint inside = ~(vint){0};
            vfloat t[PF_MOST_AXES];
            for (int a = 0; a < axes; a++) {
                const vfloat x = coordinates[a][i];
                inside &= (x >= cell->low[a]) & (x < cell->high[a]);
                t[a] = (x - cell->middle[a]) * cell->scale[a];
            }
            const unsigned lanes = lane_bits(inside);
            if (!lanes)
                continue;
            found->visits[found->visit_count++] = (visit){inside, cell, i};
            float (*term)[PF_PEAK_VALUES] = cell->terms;
            vfloat sum[PF_PEAK_VALUES], factor[PF_PEAK_VALUES];
            for (int v = 0; v < PF_PEAK_VALUES; v++)
                sum[v] = v_splat((*term)[v]);
            for (int a = 0; a < axes; a++) {
                term++;
                for (int v = 0; v < PF_PEAK_VALUES; v++)
                    factor[v] = v_splat((*term)[v]);
                for (int b = 0; b <= a; b++) {
                    term++;
                    for (int v = 0; v < PF_PEAK_VALUES; v++)
                        factor[v] += (*term)[v] * t[b];
                }
                for (int v = 0; v < PF_PEAK_VALUES; v++)
                    sum[v] += factor[v] * t[a];
            }
            for (int v = 0; v < PF_PEAK_VALUES; v++)
                found->values[v][i] = choose(inside, sum[v], found->values[v][i]);
            if (!(left &= ~lanes))
                break;
        }
    for (int v = FREQUENCY; v <= DAMPING; v++)
        for (int i = 0; i < vectors; i++)
            found->values[v][i] = two_to(found->values[v][i] + coordinates[1][i]);
    for (int i = 0; i < vectors; i++) {
        const vfloat scale = found->values[FREQUENCY][i] * two_to(-coordinates[0][i]);
        found->values[STRENGTH][i] *= scale;
        found->values[SLOPE][i] *= scale;
    }
    *last = cell;
    return true;
}
