# Exact kernel ridge regression and Kernel-AWV. The experts share one history of rows, and one
# evaluation of the kernel a round. A subclass factorises their matrices K + reg C^-1.

cdef class KernelPool(Pool):
    # The store refers to this pool. A strong reference back would keep the factors of a dropped
    # model until the garbage collector, which cannot see their size, next runs.
    cdef object weak_store
    cdef Kernel kernel
    cdef double reg
    cdef bint shrinks  # Kernel-AWV
    cdef ExpertTable log_dets

    cdef Buffer history_buffer, values_buffer
    cdef vec* history  # one row per lane. The lane after the last holds the row being predicted.
    cdef vec* values  # the kernel between that row and each of the history's
    cdef Py_ssize_t length, room

    def __init__(self, Store store, Kernel kernel, reg, clip, shrinks):
        super().__init__(store, 0, None, clip)
        self.weak_store, self.is_parametric = weakref.ref(store), False
        self.kernel, self.reg, self.shrinks = kernel, reg, shrinks
        self.log_dets = new_table(store, "log_det", 1)
        store.entries["history"] = KernelHistory(self)
        store.check(int(self.history_bytes(LANES)))
        self.grow_history(1)

    @cython.final
    cdef int evaluate_kernel(self, const double* x, Py_ssize_t first) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.kernel.dim):
            lane_at(self.history, self.kernel.dim, self.length)[j * LANES] = x[j]
        return self.kernel.evaluate(x, self.history, first, self.length + 1, self.values)

    @cython.final
    cdef inline vec scores_for(self, vec fit, vec variance) noexcept nogil:
        if self.shrinks:
            fit /= 1.0 + vec_max(splat(0.0), variance) / splat(self.reg)
        return vec_clip(fit, -self.limit, self.limit)

    cdef int grow_history(self, Py_ssize_t rows) except -1:
        if rows <= self.room:
            return 0
        cdef Py_ssize_t room = blocks_for(2 * rows) * LANES
        cdef Buffer history = aligned_zeros(room * self.kernel.dim)
        cdef Buffer values = aligned_zeros(room)
        if self.room:
            memcpy(history.data, self.history, self.room * self.kernel.dim * sizeof(double))
            memcpy(values.data, self.values, self.room * sizeof(double))
        self.history_buffer, self.history = history, <vec*>history.data
        self.values_buffer, self.values = values, <vec*>values.data
        self.room = room
        return 0

    @cython.final
    cdef inline double history_bytes(self, double rows) noexcept:
        return 2.0 * rows * (self.kernel.dim + 1) * sizeof(double)  # It grows by doubling.

    cdef int check_room(self, double size, int64_t rounds) except -1:
        self.weak_store().check(
            int(size), f"exact kernel regression over {rounds:,} rounds",
            "PKAWV, whose size does not grow",
        )
        return 0


cdef inline int check_variance(double variance, double noise, int64_t number) except -1 nogil:
    """In exact arithmetic, k(x, x) - k' (K + reg C^-1)^-1 k is never negative."""
    if -0.5 * noise < variance < LARGEST_LOSS:
        return 0
    return raise_diverged(
        number,
        "the kernel matrix is not positive definite in float64; raise reg, "
        "rescale the features, or check that the kernel is positive semi-definite",
    )


@cython.final
cdef class KernelHistory(Entry):
    cdef KernelPool pool

    def __init__(self, KernelPool pool):
        self.pool = pool

    cdef object dump(self, Py_ssize_t live):
        cdef KernelPool pool = self.pool
        return gather(pool.history, pool.kernel.dim, LANES, Span(0, pool.length))

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, array.shape[:1] + (self.pool.kernel.dim,))
        self.pool.grow_history(len(array) + 1)
        self.pool.length = len(array)
        return scatter(array, self.pool.history, LANES)
