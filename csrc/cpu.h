/* Which instruction sets this CPU, and its operating system, can run. */
#ifndef FASTFLH_CPU_H
#define FASTFLH_CPU_H

#if defined(__GNUC__) && defined(__x86_64__)
#define cpu_has(feature) __builtin_cpu_supports(feature)
#else
#define cpu_has(feature) 0
#endif

static inline int cpu_runs_avx2(void) { return cpu_has("avx2") && cpu_has("fma"); }

static inline int cpu_runs_avx512(void) {
    return cpu_runs_avx2() && cpu_has("avx512f") && cpu_has("avx512dq") && cpu_has("avx512vl");
}

#endif
