/* Between LANES rows of `width` numbers, and `width` vectors with a row in each lane. */
#ifndef FASTFLH_TRANSPOSE_H
#define FASTFLH_TRANSPOSE_H

#include "vec.h"

/* GCC would make memcpy two narrower moves, and a load of the whole vector would then stall. */
#if LANES == 1
typedef vec unaligned_vec;
#else
typedef vec unaligned_vec __attribute__((aligned(8), may_alias));
#endif

#if defined(X86) && LANES >= 4
static ALWAYS_INLINE __m256d two_pairs(const double *low, const double *high) {
    return _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(low)), _mm_loadu_pd(high), 1);
}

/* Two neighbouring numbers from every other row. */
static ALWAYS_INLINE vec pairs(const double *numbers, ptrdiff_t width) {
    __m256d low = two_pairs(numbers, numbers + 2 * width);
#if LANES == 8
    __m256d high = two_pairs(numbers + 4 * width, numbers + 6 * width);
    return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1);
#else
    return low;
#endif
}
#endif

static ALWAYS_INLINE void rows_to_lanes(ptrdiff_t width, const double *rows, own_vecs out) {
    if (width == 1) {
        out[0] = *(const unaligned_vec *)rows;
        return;
    }
#if defined(X86) && LANES >= 4
    for (ptrdiff_t next = 0; next < width; next += 2) {
        ptrdiff_t j = next + 1 < width ? next : next - 1; /* an odd width's last pairs overlap */
        vec even = pairs(rows + j, width), odd = pairs(rows + width + j, width);
        out[j] = X86(unpacklo_pd)(even, odd);
        out[j + 1] = X86(unpackhi_pd)(even, odd);
    }
#else
    for (ptrdiff_t j = 0; j < width; j++) EACH_LANE(i) LANE(out[j], i) = rows[i * width + j];
#endif
}

static ALWAYS_INLINE void lanes_to_rows(ptrdiff_t width, const vec *values, double *rows) {
    if (width == 1) {
        *(unaligned_vec *)rows = values[0];
        return;
    }
    EACH_LANE(i) for (ptrdiff_t j = 0; j < width; j++) rows[i * width + j] = LANE(values[j], i);
}

/* 1 in each lane whose byte is not 0, and 0 in the others. */
static ALWAYS_INLINE vec flags_to_lanes(const unsigned char *flags) {
    vec numbers = {0};
#if defined(X86) && LANES >= 4
    long long bytes = 0;
    memcpy(&bytes, flags, LANES);
#if LANES == 8
    numbers = _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes)));
#else
    numbers = _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi64_si128(bytes)));
#endif
#else
    EACH_LANE(i) LANE(numbers, i) = flags[i];
#endif
    return vec_min(splat(1.0), numbers);
}

/* The rest is for rows that lie anywhere. They are moved a quad, four numbers, at a time. */
#define QUAD 4

#if defined(X86) && LANES >= 4
/* Transpose each 4 by 4 square of four vectors. */
static ALWAYS_INLINE void transpose_quads(const vec *v, vec *out) {
    for (int j = 0; j < 2; j++) {
        vec low = j ? X86(unpackhi_pd)(v[0], v[1]) : X86(unpacklo_pd)(v[0], v[1]);
        vec high = j ? X86(unpackhi_pd)(v[2], v[3]) : X86(unpacklo_pd)(v[2], v[3]);
#if LANES == 8
        out[j] = _mm512_permutex2var_pd(low, _mm512_set_epi64(13, 12, 5, 4, 9, 8, 1, 0), high);
        out[j + 2] =
            _mm512_permutex2var_pd(low, _mm512_set_epi64(15, 14, 7, 6, 11, 10, 3, 2), high);
#else
        out[j] = _mm256_permute2f128_pd(low, high, 0x20);
        out[j + 2] = _mm256_permute2f128_pd(low, high, 0x31);
#endif
    }
}
#endif

/* Transpose the square of LANES vectors. */
static ALWAYS_INLINE void transpose_square(const vec *v, own_vecs out) {
#if defined(X86) && LANES == 8
    vec low[QUAD], high[QUAD];
    for (int i = 0; i < QUAD; i++) {
        low[i] = _mm512_shuffle_f64x2(v[i], v[i + QUAD], 0x44);
        high[i] = _mm512_shuffle_f64x2(v[i], v[i + QUAD], 0xee);
    }
    transpose_quads(low, out);
    transpose_quads(high, out + QUAD);
#elif defined(X86) && LANES == 4
    transpose_quads(v, out);
#else
    EACH_LANE(i) {
        vec column = {0};
        EACH_LANE(j) LANE(column, j) = LANE(v[j], i);
        out[i] = column;
    }
#endif
}

/* Put the numbers of LANES rows, from `first` to before `stop`, in the same places of `out`. */
static ALWAYS_INLINE void gather_quads(double **given, ptrdiff_t first, ptrdiff_t stop, vec *out) {
    const double *rows[LANES]; /* a copy, which no store can change */
    EACH_LANE(i) rows[i] = given[i];
    for (ptrdiff_t j = first; j < stop; j += QUAD) {
#if defined(X86) && LANES >= 4
        vec quads[QUAD];
        for (int i = 0; i < QUAD; i++) {
#if LANES == 8
            quads[i] = _mm512_castpd256_pd512(_mm256_loadu_pd(rows[i] + j));
            quads[i] = _mm512_insertf64x4(quads[i], _mm256_loadu_pd(rows[i + QUAD] + j), 1);
#else
            quads[i] = _mm256_loadu_pd(rows[i] + j);
#endif
        }
        transpose_quads(quads, out + j);
#else
        for (int k = 0; k < QUAD; k++) EACH_LANE(i) LANE(out[j + k], i) = rows[i][j + k];
#endif
    }
}

static ALWAYS_INLINE void scatter_quads(const vec *values, ptrdiff_t first, ptrdiff_t stop,
                                        double **given) {
    double *rows[LANES];
    EACH_LANE(i) rows[i] = given[i];
    for (ptrdiff_t j = first; j < stop; j += QUAD) {
#if defined(X86) && LANES >= 4
        vec quads[QUAD];
        transpose_quads(values + j, quads);
        for (int i = 0; i < QUAD; i++) {
#if LANES == 8
            _mm256_storeu_pd(rows[i] + j, _mm512_castpd512_pd256(quads[i]));
            _mm256_storeu_pd(rows[i + QUAD] + j, _mm512_extractf64x4_pd(quads[i], 1));
#else
            _mm256_storeu_pd(rows[i] + j, quads[i]);
#endif
        }
#else
        for (int k = 0; k < QUAD; k++) EACH_LANE(i) rows[i][j + k] = LANE(values[j + k], i);
#endif
    }
}

/* Gather whole rows of any width. */
static ALWAYS_INLINE void gather_rows(double **rows, ptrdiff_t width, vec *out) {
    gather_quads(rows, 0, width - width % QUAD, out);
    for (ptrdiff_t j = width - width % QUAD; j < width; j++) {
        vec column = {0};
        EACH_LANE(i) LANE(column, i) = rows[i][j];
        out[j] = column;
    }
}

#endif
