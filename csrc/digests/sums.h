// The sums of pyf3d/driver/restart/digests.py. Runs store them, so they must never change.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Contiguous values on the zones of a box, whose shape and start are in (z, y, x).
typedef struct {
    const void *values;
    bool single; // whether they are floats; or else they are doubles
    int64_t shape[3], start[3];
} pf_box_values;

// Modulo 2^64: the plain sum, and two with weights from -128 to 127 that hash each zone's place.
typedef struct {
    uint64_t plain, weighted[2];
} pf_digest_sums;

pf_digest_sums pf_sum_box(const pf_box_values *box);
