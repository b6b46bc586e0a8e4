/* What compilers spell differently. */
#ifndef FASTFLH_COMPILER_H
#define FASTFLH_COMPILER_H

#ifdef __GNUC__
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COLD __attribute__((cold))
#define try_lock(flag) (!__atomic_exchange_n(flag, 1, __ATOMIC_ACQUIRE))
#define unlock(flag) __atomic_store_n(flag, 0, __ATOMIC_RELEASE)
#define next_ticket(counter) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)
#define prefetch(address) __builtin_prefetch(address)
#define trailing_zeros(n) __builtin_ctzll(n)
#else
#include <intrin.h>
#define ALWAYS_INLINE __forceinline
#define COLD
#define try_lock(flag) (!_InterlockedExchange(flag, 1))
#define unlock(flag) ((void)_InterlockedExchange(flag, 0))
#define next_ticket(counter) _InterlockedExchangeAdd(counter, 1)
#define prefetch(address) ((void)(address))
static __forceinline int trailing_zeros(long long n) {
    unsigned long count;
    _BitScanForward64(&count, n);
    return count;
}
#endif

/* Whether a wheel's build for the same CPU is several times as fast. */
#if defined(FALLBACK) || !defined(__GNUC__)
#define IS_FALLBACK 1
#else
#define IS_FALLBACK 0
#endif

/* setup.py puts this on each `cdef inline` function. It must inline for a constant size to reach its
 * loops. A build that need not be fast is far quicker without. */
#ifdef FORCE_INLINING
#define KERNEL ALWAYS_INLINE CYTHON_UNUSED
#else
#define KERNEL CYTHON_INLINE
#endif

#endif
