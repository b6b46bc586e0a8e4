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
/* Two neighbouring numbers from every other row. */
static ALWAYS_INLINE vec pairs(const double *numbers, ptrdiff_t width) {
    __m256d low = _mm256_loadu2_m128d(numbers + 2 * width, numbers);
#if LANES == 8
    __m256d high = _mm256_loadu2_m128d(numbers + 6 * width, numbers + 4 * width);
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

#endif
