/* Ways to call an inline kernel with a count as a constant, so that its loops unroll. */
#ifndef FASTFLH_UNROLL_H
#define FASTFLH_UNROLL_H

#include "vec.h"

/* Call the inline function kernel(size, ...) with `size` as a constant where it is small. The
 * compiler then unrolls the kernel's loops and keeps its arrays in registers. Never nest
 * these macros: the compiler would make all 100 copies before it dropped 90. */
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

/* The same for a count of blocks that hold 17 to 56 experts, if the vectors are wide. */
#define with_constant_blocks(kernel, blocks, ...)                                                 \
    (IF_BLOCKS(3, kernel, blocks, __VA_ARGS__) IF_BLOCKS(4, kernel, blocks, __VA_ARGS__)          \
     IF_BLOCKS(5, kernel, blocks, __VA_ARGS__) IF_BLOCKS(6, kernel, blocks, __VA_ARGS__)          \
     IF_BLOCKS(7, kernel, blocks, __VA_ARGS__) IF_BLOCKS(8, kernel, blocks, __VA_ARGS__)          \
     IF_BLOCKS(9, kernel, blocks, __VA_ARGS__) IF_BLOCKS(10, kernel, blocks, __VA_ARGS__)         \
     IF_BLOCKS(11, kernel, blocks, __VA_ARGS__) IF_BLOCKS(12, kernel, blocks, __VA_ARGS__)        \
     IF_BLOCKS(13, kernel, blocks, __VA_ARGS__) IF_BLOCKS(14, kernel, blocks, __VA_ARGS__)        \
     kernel(blocks, __VA_ARGS__))
#define IF_BLOCKS(n, kernel, blocks, ...)                                                         \
    LANES >= 4 && n * LANES > 16 && n * LANES <= 56 && (blocks) == n ? kernel(n, __VA_ARGS__):

/* Call kernel(count, first, ...) on all the blocks of a span, four at a time while there are as
 * many. A loop over single blocks would cost as much as a short kernel does. */
#define LARGEST_GROUP 4
#define in_groups(kernel, span, ...)                                                              \
    do {                                                                                          \
        ptrdiff_t b_ = (span).first, stop_ = (span).stop;                                         \
        for (; b_ < stop_ - 3; b_ += 4) kernel(4, b_, __VA_ARGS__);                               \
        if (b_ < stop_ - 1) kernel(2, b_, __VA_ARGS__), b_ += 2;                                  \
        if (b_ < stop_) kernel(1, b_, __VA_ARGS__);                                               \
    } while (0)

/* The same five at a time, for a few blocks and a kernel that lasts as long as its chain of
 * dependent steps. The short group comes first, so that the next overlaps it. */
#define LONG_GROUP 5
#define in_long_groups(kernel, span, ...)                                                         \
    do {                                                                                          \
        ptrdiff_t b_ = (span).first, stop_ = (span).stop, odd_ = (size_t)(stop_ - b_) % 5;        \
        if (odd_ > 2) odd_ == 4 ? kernel(4, b_, __VA_ARGS__) : kernel(3, b_, __VA_ARGS__);        \
        else if (odd_) odd_ == 2 ? kernel(2, b_, __VA_ARGS__) : kernel(1, b_, __VA_ARGS__);       \
        for (b_ += odd_; b_ < stop_; b_ += 5) kernel(5, b_, __VA_ARGS__);                         \
    } while (0)

/* Call kernel(count, first, size, ...) on all the blocks of a span: in groups if `size` is 1, and
 * otherwise one by one. The caller should have `size` as a constant where it is small. */
#define on_blocks(kernel, span, size, ...)                                                        \
    do {                                                                                          \
        if ((size) == 1)                                                                          \
            in_groups(kernel, span, 1, __VA_ARGS__);                                              \
        else                                                                                      \
            for (ptrdiff_t b_ = (span).first, stop_ = (span).stop; b_ < stop_; b_++)              \
                kernel(1, b_, size, __VA_ARGS__);                                                 \
    } while (0)

#endif
