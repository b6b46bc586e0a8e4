/* Small symmetric matrices, a different one in each lane.
 *
 * Only the lower triangle is stored, row after row: entry (i, j) is at triangle(i) + j.
 */
#ifndef FASTFLH_DENSE_H
#define FASTFLH_DENSE_H

#include "vec.h"

static ALWAYS_INLINE ptrdiff_t triangle(ptrdiff_t n) { return n * (n + 1) >> 1; }

/* The leading n rows of `matrix` gain scale v v'. */
static inline void add_outer(own_vecs matrix, ptrdiff_t n, vec scale, const vec *v) {
    for (ptrdiff_t i = 0; i < n; matrix += ++i) {
        vec factor = scale * v[i];
        for (ptrdiff_t j = 0; j <= i; j++) matrix[j] += factor * v[j];
    }
}

static inline void symmetric_times(const vec *matrix, ptrdiff_t n, const vec *v, own_vecs out) {
    for (ptrdiff_t i = 0; i < n; matrix += ++i) {
        vec sum = matrix[i] * v[i];
        for (ptrdiff_t j = 0; j < i; j++) {
            sum += matrix[j] * v[j];
            out[j] += matrix[j] * v[i];
        }
        out[i] = sum;
    }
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
