/* Compact operators along the middle axis of an (outer, n, inner) array of doubles.
 *
 * Each line's result x solves A x = r, with A symmetric and pentadiagonal, and r a stencil of f.
 * A line that is periodic or shared among ranks is cut: its piece is solved alone, as y, and then
 * x = y - spikes . (the two values of x below the piece, and the two above). Those four follow
 * from the edges of all the pieces' y: the first two and the last two values of each. */
#ifndef PF_COMPACT_H
#define PF_COMPACT_H

#include "vector/variant.h"
#include <stdint.h>

enum { PF_HALO = 4 };    /* zones beyond each end of a line */
enum { PF_PANEL = 128 }; /* lines that a thread takes at once */

typedef struct {
    const double *values; /* f */
    double *result;       /* may be `values` */
    int64_t outer, n, inner;
    bool add; /* to what `result` holds */

    /* A derivative's r[j] is the sum of stencil[m-1] (f[j+m] - f[j-m]) for m = 1 to 3. A filter's
     * is that of stencil[m-1] (f[j+m] - 2 f[j] + f[j-m]) for m = 1 to 4. */
    bool filter;
    double stencil[4];
    const double *factors; /* (n + 2, 3): L[j][j-1], L[j][j-2] and 1 / D[j] of A = L D L^T */

    /* Beyond each end, f is a neighbour's (reach, lines) halo. Without one it is periodic if
     * `parity` is 0, and otherwise its own mirror image times `parity`. */
    const double *below, *above;
    int parity;

    const double *spikes;  /* (n, 4), or NULL for a line that is not cut */
    const double *weights; /* (4, 4 pieces): from all the edges to the four values */
    int64_t pieces;
    double *edges; /* (4, lines) to fill, or (pieces, 4, lines) to join; NULL for one piece */
} pf_compact;

/* Doubles of scratch for each thread. It must be aligned to 64 bytes. */
static inline int64_t pf_compact_scratch(int64_t n) { return (n + 2 * PF_HALO + 1) * PF_PANEL; }

/* Gives x, or y and its edges if there are several pieces. */
PF_DECLARE_VARIANTS(void, pf_compact_solve, (const pf_compact *c, int threads, double *scratch));
/* Turns y into x. */
PF_DECLARE_VARIANTS(void, pf_compact_join, (const pf_compact *c, int threads, double *scratch));

/* Solves (k2 A - B) p = -A r in place in each column of an (n, columns) array, where A p'' = B p is
 * the compact second derivative. `a` and `b` are (n + 2, 3): the entries [j][j], [j][j-1] and
 * [j][j-2], and two rows of zeros. Where k2 is 0, r must sum to zero, and p ends in 0. */
typedef struct {
    double *values;
    const double *k2, *a, *b;
    int64_t n, columns;
} pf_poisson;

PF_DECLARE_VARIANTS(void, pf_poisson_solve, (const pf_poisson *p, int threads, double *scratch));

#endif
