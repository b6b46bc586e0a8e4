# Kernels between one point and many, which are stored one per lane.

cdef class Kernel:
    cdef Py_ssize_t dim

    def __init__(self, dim):
        self.dim = dim

    cdef int evaluate(
        self, const double* x, const vec* points, Py_ssize_t first, Py_ssize_t stop, vec* out
    ) except -1 nogil:
        """Write k(point i, x) to number i of `out`, for at least first <= i < stop."""
        self.evaluate_built_in(x, points, first, stop, out)
        return 0

    @cython.final
    cdef void evaluate_built_in(
        self, const double* x, const vec* points, Py_ssize_t first, Py_ssize_t stop, vec* out
    ) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(first // LANES, blocks_for(stop)):
            out[b] = self.against(x, points + b * self.dim)

    cdef vec against(self, const double* x, const vec* block) noexcept nogil:
        return splat(0.0)


# A smaller value counts as 0, which keeps slow subnormal numbers out of the solves.
cdef double LOWEST_LOG_KERNEL = -230.0


@cython.final
cdef class Gaussian(Kernel):
    cdef double rate

    def __init__(self, dim, bandwidth):
        super().__init__(dim)
        self.rate = -0.5 / bandwidth ** 2

    cdef vec against(self, const double* x, const vec* block) noexcept nogil:
        return vec_exp(self.rate * squared_distance(self.dim, block, x), LOWEST_LOG_KERNEL)


@cython.final
cdef class Laplacian(Kernel):
    cdef double rate

    def __init__(self, dim, bandwidth):
        super().__init__(dim)
        self.rate = -1.0 / bandwidth

    cdef vec against(self, const double* x, const vec* block) noexcept nogil:
        cdef vec distance = vec_sqrt(squared_distance(self.dim, block, x))
        return vec_exp(self.rate * distance, LOWEST_LOG_KERNEL)


@cython.final
cdef class Polynomial(Kernel):
    cdef int64_t degree
    cdef double offset

    def __init__(self, dim, degree, offset):
        super().__init__(dim)
        self.degree, self.offset = degree, offset

    cdef vec against(self, const double* x, const vec* block) noexcept nogil:
        cdef vec base = dot(self.dim, block, x) + self.offset, power = splat(1.0)
        cdef int64_t exponent = self.degree
        while exponent > 1:
            if exponent & 1:
                power *= base
            base *= base
            exponent >>= 1
        return power * base


@cython.final
cdef class KernelCallback(Kernel):
    """A user's function(a, b), which gives the kernel matrix of two arrays of rows."""

    cdef object function

    def __init__(self, dim, function):
        super().__init__(dim)
        self.function = function

    cdef int evaluate(
        self, const double* x, const vec* points, Py_ssize_t first, Py_ssize_t stop, vec* out
    ) except -1 nogil:
        with gil:
            return scatter(self.column(x, points, Span(first, stop)), out, LANES, first)

    cdef object column(self, const double* x, const vec* points, Span slots):
        rows = gather(points, self.dim, LANES, slots)
        values = self.function(rows, new_row(x, self.dim)[None])
        return returned_array(values, (len(rows), 1), "the values that the kernel returned")
