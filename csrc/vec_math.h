/* exp and log in lanes, within 2 ulp. The polynomials are Chebyshev fits. */
#ifndef FASTFLH_VEC_MATH_H
#define FASTFLH_VEC_MATH_H

#include "unroll.h"
#include "vec.h"

/* ln 2 in two parts. The first has 32 bits, so its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define LOG2_E 0x1.71547652b82fep0

/* exp(x) for lowest <= x <= 709, and 0 below. `lowest` must be at least -708. */
static ALWAYS_INLINE vec vec_exp(vec x, double lowest) {
    /* Adding this rounds to an integer k, and leaves k + 1023 in the lowest bits. */
    const double rounder = 0x1.8p52 + 1023;
    vec rounded = x * LOG2_E + rounder;
    vec k = rounded - rounder;
    vec r = x - k * LN2_HIGH - k * LN2_LOW;

    /* (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2, in pairs of terms for a short chain. */
    vec r2 = r * r;
    vec tail = 2.7620088445409746e-07 + 2.510038549551032e-08 * r;
    tail = tail * r2 + (2.4801521295954376e-05 + 2.7557268459997064e-06 * r);
    tail = tail * r2 + (0.0013888888917213717 + 0.00019841269863053618 * r);
    tail = tail * r2 + (0.04166666666662413 + 0.008333333333330062 * r);
    tail = tail * r2 + (0.5000000000000001 + 0.16666666666666669 * r);

    vec power = from_bits(bits_of(rounded) << 52);
    return zero_where_less(x, splat(lowest), (tail * r2 + r) * power + power);
}

/* IN_ORDER makes the compiler finish a vector here. It would undo the interleaving of independent
 * chains, which a CPU cannot look far enough ahead to overlap by itself. RELOADED hides what a
 * pointer points at: the compiler would keep a whole table in registers, and spill the chains.
 * STORED hides a constant, so that an instruction reads it from memory with no broadcast. */
#ifdef X86
#define IN_ORDER(v) __asm__ volatile("" : "+v"(v))
#define RELOADED(pointer) __asm__ volatile("" : "+r"(pointer))
#define STORED(c)                                                                                 \
    ({                                                                                            \
        static union { double lanes[LANES]; vec all; } stored                                     \
            __attribute__((used)) = {{[0 ... LANES - 1] = c}};                                    \
        stored.all;                                                                               \
    })
#else
#define IN_ORDER(v)
#define RELOADED(pointer)
#define STORED(c) splat(c)
#endif

/* With only 16 registers, what is needed last waits in memory. Otherwise a chain would. */
#if defined(X86) && LANES < 8
#define PARKED volatile
#else
#define PARKED
#endif

/* A cheaper exp for weights, of up to LONG_GROUP vectors in place: exp(x) - 2^-92, which is
 * exactly 0 from x = -64 down. It is within 6 + |x| ulp, about what rounding x itself has cost. */
static ALWAYS_INLINE void weight_exps(int count, vec *x) {
    /* 2^r for |r| <= 1/2, from the highest power down, and then the other constants. */
    static const double table[] = {
        7.0725862145606216e-09, 1.020590594966105e-07, 1.3215442586429446e-06,
        1.5252672922171308e-05, 0.00015403530441738847, 0.001333355820079878,
        0.009618129107606887, 0.05550410866465165, 0.24022650695910097,
        0.6931471805599462, 1.0, LOG2_E, -92.0, 0x1.8p52 + 1023, 0x1p-92,
    };
    const double *terms = table;
    vec r[LONG_GROUP], sums[LONG_GROUP];
    PARKED vec powers[LONG_GROUP];
    RELOADED(terms);
    const double log2_e = terms[11], lowest = terms[12], rounder = terms[13], least = terms[14];
    for (int i = 0; i < count; i++) {
        vec exponent = vec_max(splat(lowest), x[i] * log2_e), rounded = exponent + rounder;
        r[i] = exponent - (rounded - rounder);
        powers[i] = from_bits(bits_of(rounded) << 52);
        sums[i] = splat(terms[0]);
    }
    for (int term = 1; term < 11; term++)
        for (int i = 0; i < count; i++) {
            sums[i] = sums[i] * r[i] + terms[term];
            IN_ORDER(sums[i]);
        }
    for (int i = 0; i < count; i++) x[i] = sums[i] * powers[i] - least;
}

/* The exponent field of a double, as the power of 2 that it stands for. */
static ALWAYS_INLINE vec unbiased(vec_bits exponent) {
    return from_bits(exponent | bits_of(STORED(0x1p52))) - STORED(0x1p52 + 1023);
}

/* (2 atanh(s) - 2 s) / s^3 for z = s^2 and |s| <= 3 - sqrt(8). */
static ALWAYS_INLINE vec atanh_tail(vec z) {
    vec z2 = z * z, low = STORED(0.666666666666667) + STORED(0.39999999999899444) * z;
    vec middle = STORED(0.2857142862600327) + STORED(0.22222211130259878) * z;
    vec high = STORED(0.18182889455674947) + STORED(0.15331710618210773) * z;
    return (high + STORED(0.14616585424888623) * z2) * (z2 * z2) + (low + middle * z2);
}

/* ln(1 + x) and 1 / (1 + x) for 0 <= x <= 1, from one division. */
static ALWAYS_INLINE vec vec_log1p(vec x, vec *inverse) {
    /* ln(1 + x) is 2 atanh(x / (x + 2)), and also ln 2 + 2 atanh((x - 1) / (x + 3)). */
    vec halves = zero_where_less(x, splat(0.41421356), splat(1.0));
    vec below = x + 2.0 + halves, both = 1.0 / ((x + 1.0) * below);
    vec s = (x - halves) * (x + 1.0) * both, z = s * s;
    *inverse = below * both;
    return halves * (LN2_HIGH + LN2_LOW) + s * (2.0 + z * atanh_tail(z));
}

/* ln(x) for a positive, normal x below 1e307. */
static ALWAYS_INLINE vec vec_log(vec x) {
    /* With 2^k within a factor of sqrt(2) of x, it is k ln 2 + 2 atanh((x - 2^k) / (x + 2^k)). */
    vec_bits rounded = bits_of(x * STORED(1.4142135623730951));
    vec k = unbiased(rounded >> 52), power = from_bits(rounded & bits_of(STORED(INFINITY)));
    vec s = (x - power) / (x + power), z = s * s;
    return k * STORED(LN2_HIGH) + (k * STORED(LN2_LOW) + (s + s)) + s * z * atanh_tail(z);
}

/* ln(2^k) for the k with 2^k <= x < 2^(k+1): a logarithm good to ln 2, and nearly free. */
static ALWAYS_INLINE vec vec_coarse_log(vec x) {
    return unbiased(bits_of(x) >> 52) * (LN2_HIGH + LN2_LOW);
}

#endif
