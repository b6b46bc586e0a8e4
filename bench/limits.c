/* What one core can do at best, at the engine's vector width. limits.py builds and calls it. */
#include "vec.h"

#define CHAINS 12

int lanes(void) { return LANES; }

/* `count` multiply-adds of vectors, in enough independent chains to hide their latency. */
double multiply_add(long count, double factor) {
    vec chains[CHAINS], total = {0};
    for (int k = 0; k < CHAINS; k++) chains[k] = splat(k);
    for (long i = 0; i < count / CHAINS; i++)
        for (int k = 0; k < CHAINS; k++) chains[k] = chains[k] * factor + factor;
    for (int k = 0; k < CHAINS; k++) total += chains[k];
    return lane_sum(total);
}

/* Read and write each of `count` vectors, `passes` times over. */
void rewrite(vec *data, long count, long passes) {
    for (long pass = 0; pass < passes; pass++) {
#pragma GCC unroll 4
        for (long i = 0; i < count; i++) data[i] += 1.0;
        __asm__ volatile("" ::: "memory");
    }
}

/* Read each of `count` vectors, `passes` times over. */
double scan(const vec *data, long count, long passes) {
    vec sums[8] = {0};
    for (long pass = 0; pass < passes; pass++)
        for (long i = 0; i + 8 <= count; i += 8)
            for (int k = 0; k < 8; k++) sums[k] += data[i + k];
    return lane_sum(sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]);
}
