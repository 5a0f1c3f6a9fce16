#include "kinetic/response.h"

#include <complex.h>
#include <math.h>
#include <stdbool.h>

static const double PI = 3.14159265358979323846, ROOT_PI = 1.77245385090551602730;
static const double COLDEST = 1e-30; // a Ti / Te that differs from 0 by less than rounding
static const double SLOW = 0.125;

enum { NODES = 14, UNDERFLOW_EXPONENT = 600 };

typedef struct {
    double complex value, slope;
} dispersion;

// Every processor divides two doubles as fast as one.
typedef double pair __attribute__((vector_size(16)));

static inline double complex reciprocal(double complex z) {
    return conj(z) * (1 / (creal(z) * creal(z) + cimag(z) * cimag(z)));
}

// W = 1 + zeta Z(zeta) = pi^-1/2 * integral of t^2 exp(-t^2) / (t^2 - zeta^2) dt, and dW/dzeta,
// for Im zeta >= 0: the trapezium rule of step 1/2 plus the residue at t = zeta, whose error is
// exp(-4 pi^2). Nothing cancels at large zeta in this form, and Im W keeps its relative accuracy
// however small it is. Of two staggered sets of nodes, the one farther from zeta is used.
typedef struct {
    const double *square, *weight; // t^2, and t^2 exp(-t^2) / sqrt(pi)
    double offset;                 // of Re zeta from the midpoint between two nodes
} rule;

static const double SQUARES[2][NODES] = {
    {0.0625, 0.5625, 1.5625, 3.0625, 5.0625, 7.5625, 10.5625, 14.0625, 18.0625, 22.5625, 27.5625,
     33.0625, 39.0625, 45.5625},
    {0.25, 1.0, 2.25, 4.0, 6.25, 9.0, 12.25, 16.0, 20.25, 25.0, 30.25, 36.0, 42.25, 49.0}};
static const double WEIGHTS[2][NODES] = {
    {0.03312544154300357, 0.18082436321115206, 0.18478212691194593, 0.08081171251804276,
     0.018078995024483024, 0.002216860840573402, 0.00015415454030704085, 6.197570094598623e-06,
     1.4580044327930132e-07, 2.0232196529366325e-09, 1.6653365467996808e-11, 8.163933248656475e-14,
     2.390875154804595e-16, 4.192666106014274e-19},
    {0.10984782236693061, 0.2075537487102974, 0.13379657537658304, 0.041333970708184106,
     0.006807138219852218, 0.0006266387337603654, 3.3071489011481796e-05, 1.0158587737493247e-06,
     1.8339472196075486e-08, 1.9588583163771671e-10, 1.2437765518460171e-12, 4.711142230648677e-15,
     1.0673575256469855e-17, 1.4494109247107522e-20}};

// Far beyond the nodes either set will do, and no residue is added.
static inline rule rule_around(double x) {
    const int quarters = fabs(x) < 100 ? (int)(4 * x + copysign(0.5, x)) : 0;
    const bool whole = quarters & 1;
    return (rule){SQUARES[whole], WEIGHTS[whole], x - 0.25 * quarters};
}

// For |x| <= pi / 4, to rounding: eight levels of Lambert's continued fraction.
static inline double tangent_of(double x) {
    const double y = x * x;
    return x * (2027025 + y * (-270270 + y * (6930 - 36 * y))) /
           (2027025 + y * (-945945 + y * (51975 + y * (y - 630))));
}

static dispersion dispersion_off_axis(double complex zeta) {
    const rule r = rule_around(creal(zeta));
    const double complex square = zeta * zeta;
    dispersion w = {0, 0};
    for (int node = 0; node < NODES; node++) {
        const double complex pole = reciprocal(r.square[node] - square);
        w.value += r.weight[node] * pole;
        w.slope += r.weight[node] * pole * pole;
    }
    w.slope *= 2 * zeta;
    if (cimag(zeta) < 2 * PI && creal(square) < UNDERFLOW_EXPONENT) {
        const double complex alias = cexp(4 * PI * (cimag(zeta) - I * r.offset));
        const double complex share = reciprocal(1 + alias);
        const double complex residue = 2 * ROOT_PI * I * share * cexp(-square);
        w.value += residue * zeta;
        w.slope += residue * (1 - 2 * square + 4 * PI * I * zeta * alias * share);
    }
    return w;
}

// For a real zeta below SLOW, as the electrons' is in an ion wave: the series of Dawson's integral
// D in W = 1 - 2 zeta D + i sqrt(pi) zeta exp(-zeta^2).
static dispersion dispersion_when_slow(double zeta) {
    const double x = -2 * zeta * zeta;
    const double tail = 1.0 / 105 + x * (1.0 / 945 + x * (1.0 / 10395 + x * (1.0 / 135135)));
    const double dawson = zeta * (1 + x * (1.0 / 3 + x * (1.0 / 15 + x * tail)));
    const double value = 1 - 2 * zeta * dawson, gaussian = ROOT_PI * exp(x / 2);
    return (dispersion){CMPLX(value, zeta * gaussian),
                        CMPLX(-2 * (dawson + zeta * value), (1 + x) * gaussian)};
}

// For a real zeta so large that Im W underflows, as the ions' is in a Langmuir wave: the asymptotic
// series W = -(sum over n >= 1 of (2 n - 1)!! x^n), with x = 1 / (2 zeta^2).
static dispersion dispersion_when_fast(double zeta) {
    const double per_zeta = 1 / zeta, x = 0.5 * per_zeta * per_zeta;
    const double tail = 15 + x * (105 + x * (945 + x * (10395 + x * (135135 + x * 2027025))));
    const double rest = x * x * (3 + x * tail);
    return (dispersion){-x - rest, 2 * zeta * rest - (x + rest) * per_zeta};
}

// The same for any real zeta, in a third of the time that a complex one takes.
static dispersion dispersion_on_axis(double zeta) {
    if (fabs(zeta) < SLOW)
        return dispersion_when_slow(zeta);
    const double square = zeta * zeta;
    if (square >= UNDERFLOW_EXPONENT)
        return dispersion_when_fast(zeta);
    const rule r = rule_around(zeta);
    pair values = {0}, slopes = {0};
    for (int node = 0; node < NODES; node += 2) {
        const pair poles = 1 / ((pair){r.square[node], r.square[node + 1]} - square);
        const pair terms = (pair){r.weight[node], r.weight[node + 1]} * poles;
        values += terms;
        slopes += terms * poles;
    }
    const double value = values[0] + values[1], slope = slopes[0] + slopes[1];
    const double tangent = tangent_of(2 * PI * r.offset), gaussian = ROOT_PI * exp(-square);
    const double by_tangent = 2 * PI * zeta * (1 + tangent * tangent);
    return (dispersion){value + gaussian * zeta * (I - tangent),
                        2 * zeta * slope +
                            gaussian * ((1 - 2 * square) * (I - tangent) - by_tangent)};
}

// For Re z > 0.
static inline double complex square_root(double complex z) {
    const double root = sqrt(0.5 * (creal(z) + sqrt(creal(z) * creal(z) + cimag(z) * cimag(z))));
    return CMPLX(root, 0.5 * cimag(z) / root);
}

// W and dW/dzeta of electrons at the temperature theta m c^2, for zeta in the first quadrant. With
// t^2 = (gamma - 1) / theta and h^2 = (gamma + 1) / 2, Juttner's distribution gives
//
//     W = pi^-1/2 * integral of t^2 exp(-t^2) h P / (gamma^2 (t^2 h^2 - zeta^2 gamma^2)) dt / norm,
//     P = gamma^2 + 2 theta gamma + 2 theta^2,   norm = 2 pi^-1/2 * integral of t^2 exp(-t^2) gamma
//     h dt,
//
// which is the Maxwellian's at theta = 0, and is summed by the same rule. Its pole is at the
// electrons that keep pace with the wave. A wave faster than light has none, and needs no residue.
static dispersion dispersion_when_warm(double complex zeta, double theta) {
    const double complex square = zeta * zeta, slack = 1 - 2 * theta * square;
    double complex gamma = 1, half = 1, t = 2 * PI * I;
    if (creal(slack) > 1e-12) {
        gamma = reciprocal(square_root(slack));
        half = square_root(0.5 * (gamma + 1));
        t = zeta * gamma * reciprocal(half);
    }
    const rule r = rule_around(creal(t));
    double norms[NODES], values[2][NODES], slopes[2][NODES];
    for (int node = 0; node < NODES; node++) {
        const double g = 1 + theta * r.square[node], g2 = g * g, h2 = 0.5 * (g + 1);
        const double weight = r.weight[node] * sqrt(h2);
        const double re = r.square[node] * h2 - creal(square) * g2, im = cimag(square) * g2;
        const double per_both = 1 / (g2 * (re * re + im * im));
        const double size = weight * (g2 + 2 * theta * (g + theta)) * per_both;
        norms[node] = 2 * weight * g;
        values[0][node] = size * re;
        values[1][node] = size * im;
        slopes[0][node] = size * per_both * g2 * g2 * (re * re - im * im);
        slopes[1][node] = size * per_both * g2 * g2 * 2 * re * im;
    }
    double norm = 0;
    dispersion w = {0, 0};
    for (int node = 0; node < NODES; node++) {
        norm += norms[node];
        w.value += CMPLX(values[0][node], values[1][node]);
        w.slope += CMPLX(slopes[0][node], slopes[1][node]);
    }
    w.slope *= 2 * zeta;
    if (cimag(t) < 2 * PI && creal(t * t) < UNDERFLOW_EXPONENT) {
        const double complex alias = cexp(4 * PI * (cimag(t) - I * r.offset));
        const double complex share = reciprocal(1 + alias);
        const double complex residue = 2 * ROOT_PI * I * share * cexp(-t * t);
        const double complex p = gamma * gamma + 2 * theta * (gamma + theta);
        const double complex by_t =
            4 * theta * t * (gamma + theta) + p * (4 * PI * I * alias * share - 2 * t);
        w.value += residue * zeta * p;
        w.slope += residue * (p + zeta * gamma * gamma * half * by_t);
    }
    const double per_norm = 1 / norm;
    return (dispersion){w.value * per_norm, w.slope * per_norm};
}

static dispersion electron_dispersion(double complex zeta, double warmth) {
    if (warmth > 0)
        return dispersion_when_warm(zeta, warmth);
    return cimag(zeta) == 0 ? dispersion_on_axis(creal(zeta)) : dispersion_off_axis(zeta);
}

// K = chi_e (1 + chi_i) / (1 + chi_e + chi_i), with every term times (k lambda_De)^2.
pf_response pf_scaled_response(const pf_mixture *mixture, double speed, double debye2, double ratio,
                               double collisions, double warmth) {
    dispersion electrons = electron_dispersion(CMPLX(speed, collisions) * sqrt(0.5), warmth);
    electrons.slope *= sqrt(0.5);
    dispersion rest = {debye2, 0};
    const double coldness = 1 / (ratio < COLDEST ? COLDEST : ratio);
    for (size_t s = 0; s < mixture->ion_count; s++) {
        const pf_ion ion = mixture->ions[s];
        const double slowness = sqrt(0.5 * ion.mass * coldness);
        const dispersion w = dispersion_on_axis(speed * slowness);
        rest.value += ion.weight * coldness * w.value;
        rest.slope += ion.weight * coldness * slowness * w.slope;
    }
    const double complex screening = reciprocal(electrons.value + rest.value);
    const double complex by_rest = rest.value * screening;
    const double complex by_electrons = electrons.value * screening;
    const double complex value = electrons.value * by_rest;
    const double complex slope =
        electrons.slope * by_rest * by_rest + rest.slope * by_electrons * by_electrons;
    const double complex inverse = (electrons.slope + rest.slope) * screening;
    const double reach =
        1 / sqrt(creal(inverse) * creal(inverse) + cimag(inverse) * cimag(inverse));
    return (pf_response){creal(value), cimag(value), cimag(slope), reach};
}

// With every call inlined, the slopes that it has no use for are never worked out.
__attribute__((flatten)) void pf_coupling_response(const pf_mixture *mixture,
                                                   const pf_kinetic_zones *zones,
                                                   const double *omega, double *response) {
    for (size_t i = 0; i < zones->count; i++) {
        const double wp2 = mixture->wp2_per_density * zones->ne[i];
        double kve = fabs(zones->k[i]) * sqrt(mixture->ve2_per_kev * zones->Te[i]);
        if (kve < 1e-15) // as good as 0, where K has a finite limit
            kve = 1e-15;
        const double debye2 = kve * kve / wp2;
        if (wp2 <= 0 || debye2 > 1e100) {
            response[2 * i] = response[2 * i + 1] = 0;
            continue;
        }
        pf_ion room[PF_MOST_SPECIES];
        const pf_mixture local = pf_zone_mixture(mixture, zones, i, room);
        const pf_response scaled =
            pf_scaled_response(&local, fabs(omega[i]) / kve, debye2, zones->Ti[i] / zones->Te[i],
                               zones->nu_ei[i] / (2 * kve), pf_warmth(mixture, zones->Te[i]));
        response[2 * i] = scaled.re / debye2;
        response[2 * i + 1] = (omega[i] < 0 ? -scaled.im : scaled.im) / debye2;
    }
}
