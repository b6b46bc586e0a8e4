/* `vec`: LANES doubles that one instruction processes together.
 *
 * It is the compiler's vector type at the target's native width, so + - * / work on it, with a
 * double on either side too. A compiler without vector types gets one lane, a plain double.
 * Defining LANES builds any width from portable code, which is how a width is tested on a CPU
 * that lacks it.
 */
#ifndef FASTFLH_VEC_H
#define FASTFLH_VEC_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "compiler.h"

#if defined(LANES)
#elif !defined(__GNUC__)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 8
#define X86(operation) _mm512_##operation
#elif defined(__AVX2__)
#define LANES 4
#define X86(operation) _mm256_##operation
#elif defined(__SSE2__)
#define LANES 2
#define X86(operation) _mm_##operation
#else
#define LANES 2
#endif

#ifdef X86
#include <immintrin.h>
#endif

#if LANES == 1
typedef double vec;
typedef uint64_t vec_bits;
#define LANE(v, i) (v)
#define TRUTH(comparison) (0 - (vec_bits)(comparison))
#else
typedef double vec __attribute__((vector_size(8 * LANES)));
typedef uint64_t vec_bits __attribute__((vector_size(8 * LANES)));
#define LANE(v, i) (v)[i]
#define TRUTH(comparison) ((vec_bits)(comparison))
#endif

/* A pointer to vectors that no other argument overlaps. */
typedef vec *__restrict own_vecs;

#define EACH_LANE(i) for (int i = 0; i < LANES; i++)

static ALWAYS_INLINE vec_bits bits_of(vec v) {
    vec_bits bits;
    memcpy(&bits, &v, sizeof bits);
    return bits;
}

static ALWAYS_INLINE vec from_bits(vec_bits bits) {
    vec v;
    memcpy(&v, &bits, sizeof v);
    return v;
}

static ALWAYS_INLINE vec splat(double x) {
    vec zero = {0};
    return x - zero; /* exact for -0.0 too, so the compiler drops the subtraction */
}

static ALWAYS_INLINE double first_lane(vec v) { return LANE(v, 0); }

static ALWAYS_INLINE double last_lane(vec v) { return LANE(v, LANES - 1); }

static ALWAYS_INLINE double lane_of(vec v, int lane) { return LANE(v, lane); }

/* One number of an array of vectors, in every lane. */
static ALWAYS_INLINE vec splat_entry(const vec *v, ptrdiff_t index) {
#if defined(X86) && LANES == 4
    if (__builtin_constant_p(index)) { /* On Zen, two short shuffles beat one across the halves. */
        vec u = v[index / 4];
        u = index & 2 ? X86(permute2f128_pd)(u, u, 0x11) : X86(permute2f128_pd)(u, u, 0);
        return index & 1 ? X86(permute_pd)(u, 15) : X86(permute_pd)(u, 0);
    }
#endif
    return splat(((const double *)v)[index]);
}

/* `count` numbers, or the first LANES of them, as a vector that is padded with zeros. */
static ALWAYS_INLINE vec loaded(const double *numbers, ptrdiff_t count) {
    vec v = {0};
    if (count >= LANES) {
        memcpy(&v, numbers, sizeof v);
        return v;
    }
#if defined(X86) && LANES == 8
    return _mm512_maskz_loadu_pd((__mmask8)((1 << count) - 1), numbers);
#else
    EACH_LANE(i) LANE(v, i) = i < count ? numbers[i] : 0.0;
    return v;
#endif
}

/* a < b ? yes : no, in each lane. */
static ALWAYS_INLINE vec where_less(vec a, vec b, vec yes, vec no) {
#if defined(X86) && LANES == 4
    return _mm256_blendv_pd(no, yes, (vec)(a < b));
#else
    vec_bits less = TRUTH(a < b);
    return from_bits((less & bits_of(yes)) | (~less & bits_of(no)));
#endif
}

static ALWAYS_INLINE vec where_equal(vec a, vec b, vec yes, vec no) {
    vec_bits equal = TRUTH(a == b);
    return from_bits((equal & bits_of(yes)) | (~equal & bits_of(no)));
}

/* a < b ? 0 : v, in each lane. */
static ALWAYS_INLINE vec zero_where_less(vec a, vec b, vec v) {
#if defined(X86) && LANES == 8
    return _mm512_maskz_mov_pd(_mm512_cmp_pd_mask(a, b, _CMP_NLT_UQ), v);
#else
    return from_bits(~TRUTH(a < b) & bits_of(v));
#endif
}

static ALWAYS_INLINE int any_less(vec a, vec b) {
#if defined(X86) && LANES == 8
    return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ) != 0;
#elif defined(X86)
    return X86(movemask_pd)((vec)(a < b)) != 0;
#else
    int any = 0;
    EACH_LANE(i) any |= LANE(a, i) < LANE(b, i);
    return any;
#endif
}

/* False if any lane is NaN. */
static ALWAYS_INLINE int all_at_most(vec a, vec b) {
#if defined(X86) && LANES == 8
    return _mm512_cmp_pd_mask(a, b, _CMP_NLE_UQ) == 0;
#elif defined(X86)
    return X86(movemask_pd)((vec)(a <= b)) == (1 << LANES) - 1;
#else
    int all = 1;
    EACH_LANE(i) all &= LANE(a, i) <= LANE(b, i);
    return all;
#endif
}

/* vec_max and vec_min return b where either is NaN, so a limit goes first and hides no NaN. */
static ALWAYS_INLINE vec vec_max(vec a, vec b) {
#ifdef X86
    return X86(max_pd)(a, b);
#else
    return where_less(b, a, a, b);
#endif
}

static ALWAYS_INLINE vec vec_min(vec a, vec b) {
#ifdef X86
    return X86(min_pd)(a, b);
#else
    return where_less(a, b, a, b);
#endif
}

/* The same for scalars. Compilers turn a conditional into a branch, which noisy data mispredict. */
static ALWAYS_INLINE double larger(double a, double b) {
#ifdef X86
    return _mm_cvtsd_f64(_mm_max_pd(_mm_set1_pd(a), _mm_set1_pd(b)));
#else
    return b < a ? a : b;
#endif
}

static ALWAYS_INLINE double smaller(double a, double b) {
#ifdef X86
    return _mm_cvtsd_f64(_mm_min_pd(_mm_set1_pd(a), _mm_set1_pd(b)));
#else
    return a < b ? a : b;
#endif
}

static ALWAYS_INLINE vec vec_clip(vec v, double low, double high) {
    return vec_min(splat(high), vec_max(splat(low), v));
}

static ALWAYS_INLINE vec vec_abs(vec v) { return from_bits(bits_of(v) & (UINT64_MAX >> 1)); }

static ALWAYS_INLINE vec vec_sqrt(vec v) {
#ifdef X86
    return X86(sqrt_pd)(v);
#else
    EACH_LANE(i) LANE(v, i) = sqrt(LANE(v, i));
    return v;
#endif
}

/* c - a b, rounded the same way wherever it is used: the compiler has no say in fusing it. */
static ALWAYS_INLINE vec minus_product(vec c, vec a, vec b) {
#if defined(X86) && defined(__FMA__)
    return X86(fnmadd_pd)(a, b, c);
#elif defined(FP_FAST_FMA) || defined(__ARM_FEATURE_FMA)
    EACH_LANE(i) LANE(c, i) = fma(-LANE(a, i), LANE(b, i), LANE(c, i));
    return c;
#else
    return c - a * b;
#endif
}

/* c + a b, in the same way. */
static ALWAYS_INLINE vec plus_product(vec c, vec a, vec b) { return minus_product(c, -a, b); }

static ALWAYS_INLINE double lane_sum(vec v) {
#if defined(X86) && LANES == 8
    return _mm512_reduce_add_pd(v);
#elif defined(X86) && LANES == 4
    __m128d halves = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    return halves[0] + halves[1];
#else
    double sum = LANE(v, 0);
    for (int i = 1; i < LANES; i++) sum += LANE(v, i);
    return sum;
#endif
}

/* The same sum in every lane, and sooner than `splat` would put it there. */
static ALWAYS_INLINE vec lane_totals(vec v) {
#if defined(X86) && LANES == 8
    v += _mm512_shuffle_f64x2(v, v, 0x4e);
    v += _mm512_permutex_pd(v, 0x4e);
    return v + _mm512_permute_pd(v, 0x55);
#elif defined(X86) && LANES == 4
    v += _mm256_permute2f128_pd(v, v, 1);
    return v + _mm256_permute_pd(v, 5);
#else
    return splat(lane_sum(v));
#endif
}

#if defined(X86) && LANES == 8
/* With a_i and b_i for quarters, those of the result are a0 + a1, a2 + a3, b0 + b1 and b2 + b3. */
static ALWAYS_INLINE vec quarter_sums(vec a, vec b) {
    return _mm512_shuffle_f64x2(a, b, 0x88) + _mm512_shuffle_f64x2(a, b, 0xdd);
}
#endif

/* The lane sums of LANES vectors, as one vector. */
static ALWAYS_INLINE vec lane_sums(const vec *v) {
#if defined(X86) && LANES == 4
    vec low = _mm256_unpacklo_pd(v[0], v[1]) + _mm256_unpackhi_pd(v[0], v[1]);
    vec high = _mm256_unpacklo_pd(v[2], v[3]) + _mm256_unpackhi_pd(v[2], v[3]);
    return _mm256_permute2f128_pd(low, high, 0x21) + _mm256_blend_pd(low, high, 0xc);
#elif defined(X86) && LANES == 8
    vec twos[4], fours[2];
    for (int i = 0; i < 4; i++)
        twos[i] = X86(unpacklo_pd)(v[2 * i], v[2 * i + 1]) +
                  X86(unpackhi_pd)(v[2 * i], v[2 * i + 1]);
    for (int i = 0; i < 2; i++) fours[i] = quarter_sums(twos[2 * i], twos[2 * i + 1]);
    return quarter_sums(fours[0], fours[1]);
#else
    vec sums = {0};
    EACH_LANE(i) LANE(sums, i) = lane_sum(v[i]);
    return sums;
#endif
}

static ALWAYS_INLINE double lane_max(vec v) {
    double most = LANE(v, 0);
    EACH_LANE(i) most = LANE(v, i) > most ? LANE(v, i) : most;
    return most;
}

/* 0, 1, ..., LANES - 1 */
static ALWAYS_INLINE vec lane_numbers(void) {
    vec numbers = {0};
    EACH_LANE(i) LANE(numbers, i) = i;
    return numbers;
}

/* In each lane, the sum of the lanes before it. */
static ALWAYS_INLINE vec sums_before(vec v) {
#if defined(X86) && LANES == 8
#define MOVED_UP(v, lanes)                                                                        \
    (vec) _mm512_alignr_epi64((__m512i)(v), _mm512_setzero_si512(), 8 - lanes)
    v = MOVED_UP(v, 1) + MOVED_UP(v, 2);
    v += MOVED_UP(v, 2);
    return v + MOVED_UP(v, 4);
#elif defined(X86) && LANES == 4
    vec pairs = v + _mm256_permute_pd(v, 5);
    return _mm256_unpacklo_pd(splat(0.0), v) + _mm256_permute2f128_pd(pairs, pairs, 0x08);
#else
    vec sums = splat(-0.0); /* adding to -0.0 is exact, so the compiler drops the first addition */
    for (int i = 0; i < LANES - 1; i++)
        sums += zero_where_less(lane_numbers(), splat(i + 1), splat(LANE(v, i)));
    return sums;
#endif
}

/* v with one lane taken from `other`. Storing the whole vector lets the CPU forward it to the next
 * load, which a store to the one lane would stall. */
static ALWAYS_INLINE vec with_lane_of(vec v, int lane, vec other) {
#if defined(X86) && LANES == 8
    return _mm512_mask_mov_pd(v, (__mmask8)(1 << lane), other);
#elif defined(X86) && LANES == 4
    static const vec_bits masks[] = {{-1}, {0, -1}, {0, 0, -1}, {0, 0, 0, -1}};
    if (__builtin_constant_p(other[0]) && other[0] == 0)
        return from_bits(~masks[lane] & bits_of(v));
    return _mm256_blendv_pd(v, other, from_bits(masks[lane]));
#else
    return where_less(vec_abs(lane_numbers() - (double)lane), splat(0.5), other, v);
#endif
}

static ALWAYS_INLINE vec with_lane(vec v, int lane, double value) {
    return with_lane_of(v, lane, splat(value));
}

#endif
