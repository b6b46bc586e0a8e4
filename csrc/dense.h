/* Small symmetric matrices, a different one in each lane.
 *
 * Only the lower triangle is stored, row after row: entry (i, j) is at triangle(i) + j.
 */
#ifndef FASTFLH_DENSE_H
#define FASTFLH_DENSE_H

#include "vec.h"

static ALWAYS_INLINE ptrdiff_t triangle(ptrdiff_t n) { return n * (n + 1) >> 1; }

static ALWAYS_INLINE void add_outer_rows(int rows, ptrdiff_t first, int count, own_vecs matrix,
                                         ptrdiff_t n, const vec *scales, const vec *v) {
    vec factors[2][4];
    for (int i = 0; i < rows; i++)
        for (int k = 0; k < count; k++) factors[i][k] = scales[k] * v[k * n + first + i];
    for (ptrdiff_t j = 0; j <= first; j++)
        for (int i = 0; i < rows; i++)
            for (int k = 0; k < count; k++)
                matrix[triangle(first + i) + j] += factors[i][k] * v[k * n + j];
    for (int k = 0; k < count && rows == 2; k++)
        matrix[triangle(first + 1) + first + 1] += factors[1][k] * v[k * n + first + 1];
}

/* The leading n rows of `matrix` gain scale v v' for up to four v, which lie one after another. */
static ALWAYS_INLINE void add_outers(int count, own_vecs matrix, ptrdiff_t n, const vec *scales,
                                     const vec *v) {
    if (n % 2) add_outer_rows(1, 0, count, matrix, n, scales, v);
    for (ptrdiff_t i = n % 2; i < n; i += 2) add_outer_rows(2, i, count, matrix, n, scales, v);
}

static inline void add_outer(own_vecs matrix, ptrdiff_t n, vec scale, const vec *v) {
    add_outers(1, matrix, n, &scale, v);
}

static ALWAYS_INLINE void add_rows_times(int count, ptrdiff_t first, const vec *matrix,
                                         const vec *v, own_vecs out) {
    vec sums[4];
    for (int k = 0; k < count; k++) sums[k] = splat(0.0);
    for (ptrdiff_t j = 0; j < first; j++)
        for (int k = 0; k < count; k++) {
            sums[k] += matrix[triangle(first + k) + j] * v[j];
            out[j] += matrix[triangle(first + k) + j] * v[first + k];
        }
    for (int k = 0; k < count; k++) {
        for (int j = 0; j < count; j++) {
            ptrdiff_t place = j < k ? triangle(first + k) + j : triangle(first + j) + k;
            sums[k] += matrix[place + first] * v[first + j];
        }
        out[first + k] = sums[k];
    }
}

static inline void symmetric_times(const vec *matrix, ptrdiff_t n, const vec *v, own_vecs out) {
    ptrdiff_t first = 0;
    for (; first < n % 4; first++) add_rows_times(1, first, matrix, v, out);
    for (; first < n; first += 4) add_rows_times(4, first, matrix, v, out);
}

/* Overwrite a positive definite matrix with L and 1 / D of L D L'. `work` holds 2 n vectors.
 *
 * A pivot that cancellation has left below the rounding error of its diagonal entry is raised to
 * that level, so a numerically singular matrix still gives finite solutions. */
static inline void ldl_factor(own_vecs matrix, ptrdiff_t n, own_vecs work) {
    vec *column = work, *least = work + n;
    for (ptrdiff_t i = 0; i < n; i++) least[i] = 1e-15 * matrix[triangle(i) + i];
    for (ptrdiff_t k = 0; k < n; k++) {
        vec *row = matrix + triangle(k);
        vec inverse = row[k] = 1.0 / vec_max(least[k], row[k]);
        for (ptrdiff_t i = k + 1; i < n; i++) {
            row += i;
            column[i] = row[k];
            vec factor = row[k] *= inverse;
            for (ptrdiff_t j = k + 1; j <= i; j++) row[j] -= factor * column[j];
        }
    }
}

/* Overwrite v with the solution x of L D L' x = v. */
static inline void ldl_solve(const vec *factors, ptrdiff_t n, own_vecs v) {
    for (ptrdiff_t j = 0; j < n; j++) {
        for (ptrdiff_t i = j + 1; i < n; i++) v[i] -= factors[triangle(i) + j] * v[j];
        v[j] *= factors[triangle(j) + j];
    }
    for (ptrdiff_t i = n - 1; i > 0; i--)
        for (ptrdiff_t j = 0; j < i; j++) v[j] -= factors[triangle(i) + j] * v[i];
}

#endif
