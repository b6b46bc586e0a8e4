/* What compilers spell differently. */
#ifndef FASTFLH_COMPILER_H
#define FASTFLH_COMPILER_H

#ifdef __GNUC__
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define try_lock(flag) (!__atomic_exchange_n(flag, 1, __ATOMIC_ACQUIRE))
#define unlock(flag) __atomic_store_n(flag, 0, __ATOMIC_RELEASE)
#define trailing_zeros(n) __builtin_ctzll(n)
#else
#include <intrin.h>
#define ALWAYS_INLINE __forceinline
#define try_lock(flag) (!_InterlockedExchange(flag, 1))
#define unlock(flag) ((void)_InterlockedExchange(flag, 0))
static __forceinline int trailing_zeros(long long n) {
    unsigned long count;
    _BitScanForward64(&count, n);
    return count;
}
#endif

/* Call the inline function kernel(size, ...) with `size` as a constant where it is small. The
 * compiler then unrolls the kernel's loops and keeps its arrays in registers. */
#define LARGEST_CONSTANT_SIZE 9
#define with_constant_size(kernel, size, ...)                                                     \
    ((size) == 1   ? kernel(1, __VA_ARGS__)                                                       \
     : (size) > 9  ? kernel(size, __VA_ARGS__)                                                    \
     : (size) == 2 ? kernel(2, __VA_ARGS__)                                                       \
     : (size) == 3 ? kernel(3, __VA_ARGS__)                                                       \
     : (size) == 4 ? kernel(4, __VA_ARGS__)                                                       \
     : (size) == 5 ? kernel(5, __VA_ARGS__)                                                       \
     : (size) == 6 ? kernel(6, __VA_ARGS__)                                                       \
     : (size) == 7 ? kernel(7, __VA_ARGS__)                                                       \
     : (size) == 8 ? kernel(8, __VA_ARGS__)                                                       \
                   : kernel(9, __VA_ARGS__))

/* The same for kernels that work on whole tiles, and would be too large to unroll further. */
#define with_constant_tiles(kernel, tiles, ...)                                                   \
    ((tiles) == 1   ? kernel(1, __VA_ARGS__)                                                      \
     : (tiles) == 2 ? kernel(2, __VA_ARGS__)                                                      \
     : (tiles) == 3 ? kernel(3, __VA_ARGS__)                                                      \
                    : kernel(tiles, __VA_ARGS__))

#endif
