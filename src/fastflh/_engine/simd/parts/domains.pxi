# Projections of a block of points, one per lane: in the Euclidean norm, and in the norm of each
# expert's own A, for which only P = A^-1 is needed.
#
# The iterations run until every lane is done. A lane that is done keeps its result, so no
# expert's point depends on its neighbours.

cdef class Domain:
    cdef Py_ssize_t size
    cdef vec* outside  # the points before a projection in a matrix norm

    def __init__(self, size):
        self.size = size

    cdef int allow_matrix_norms(self, Store store) except -1:
        self.outside = new_vectors(store, self.size)
        return 0

    cdef void project(self, vec* w) noexcept nogil:
        """Move each point to the nearest feasible one."""

    cdef void project_in_norm(self, vec* w, Factors factors, Py_ssize_t block) noexcept nogil:
        """Move each point to the feasible x with the least (x - w)' A (x - w)."""

    @cython.final
    cdef inline void undo_overflow(self, vec* w) noexcept nogil:
        """Put back `outside` where a P that is singular in float64 has left no number."""
        cdef vec squared = lane_dot(self.size, w, w)
        cdef Py_ssize_t j
        for j in range(self.size):
            w[j] = where_less(squared, splat(INFINITY), w[j], self.outside[j])


cdef class Box(Domain):
    cdef const double* low
    cdef const double* high
    # Workspace for projections in a matrix norm: two triangles and some arrays of `size`.
    cdef vec* inverse
    cdef vec* system
    cdef vec* solution
    cdef vec* work
    cdef vec* sides  # -1 where a coordinate is held at `low`, 1 at `high`, and 0 where it is free
    cdef vec* feasible
    cdef Py_ssize_t* held  # in each lane, the coordinates that it holds, and then any others

    def __init__(self, Store store, size, low, high):
        super().__init__(size)
        self.low, self.high = store.doubles(size, low), store.doubles(size, high)

    cdef int allow_matrix_norms(self, Store store) except -1:
        self.sides, self.feasible = new_vectors(store, self.size), new_vectors(store, self.size)
        self.inverse = new_vectors(store, triangle(self.size))
        self.system = new_vectors(store, triangle(self.size))
        self.solution = new_vectors(store, self.size)
        self.work = new_vectors(store, GROUP * self.size)
        self.held = <Py_ssize_t*>new_vectors(store, self.size)
        return Domain.allow_matrix_norms(self, store)

    cdef void project(self, vec* w) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size):
            w[j] = vec_clip(w[j], self.low[j], self.high[j])

    cdef void project_in_norm(self, vec* w, Factors factors, Py_ssize_t block) noexcept nogil:
        if self.hold_violations(w):
            factors.expand(block, self.inverse, self.work)
            self.pivot(w)
            self.undo_overflow(w)
            self.repair(w)

    @cython.final
    cdef bint hold_violations(self, const vec* w) noexcept nogil:
        """Hold each coordinate that is out of range, and return whether there is one."""
        cdef vec count = splat(0.0)
        cdef Py_ssize_t j
        for j in range(self.size):
            self.sides[j] = self.side_of(j, w[j], splat(0.0))
            count += vec_abs(self.sides[j])
        return any_less(splat(0.0), count)

    @cython.final
    cdef inline vec side_of(self, Py_ssize_t j, vec value, vec slack) noexcept nogil:
        cdef vec above = where_less(self.high[j] + slack, value, splat(1.0), splat(0.0))
        return where_less(value, self.low[j] - slack, splat(-1.0), above)

    cdef void repair(self, vec* w) noexcept nogil:
        """Make each point feasible, leaving at its limit any coordinate that is there."""
        self.project(w)

    @cython.final
    cdef void pivot(self, vec* w) noexcept nogil:
        """Find the coordinates to hold, by block principal pivoting.

        All the wrong ones change at once while that keeps making them fewer. After three failures
        a lane gives up, and `descend` finishes it.
        """
        cdef vec* wanted = self.work
        cdef vec zero = splat(0.0), fewest = splat(INFINITY), patience = splat(0.0)
        cdef vec wrong
        cdef Py_ssize_t j
        memcpy(self.outside, w, self.size * sizeof(vec))
        while True:
            self.solve_held(w, wanted)
            wrong = zero
            for j in range(self.size):
                wrong += vec_abs(wanted[j] - self.sides[j])
            patience = where_less(wrong, fewest, splat(3.0), patience - 1.0)
            fewest = vec_min(fewest, wrong)
            if not any_less(zero, zero_where_less(patience, zero, wrong)):
                break
            for j in range(self.size):
                self.sides[j] = where_less(patience, zero, self.sides[j], wanted[j])
        if any_less(zero, wrong):
            self.descend(w)

    @cython.final
    cdef void descend(self, vec* w) noexcept nogil:
        """The primal active-set method: one coordinate changes at a time, and the distance falls.

        A feasible point moves towards the solution with the present sides, as far as the first
        limit, which is then held. If it arrives, the limit that pulls outwards most is released.
        """
        cdef Py_ssize_t j, _, size = self.size
        cdef vec* wanted = self.work
        cdef vec* mu = self.work + size
        cdef vec* point = self.feasible
        cdef vec zero = splat(0.0), one = splat(1.0)
        cdef vec step, room, pull, blocked, released, chosen, others
        memcpy(point, w, size * sizeof(vec))
        self.repair(point)
        for j in range(size):
            room = vec_abs(self.limit_or(j, point[j]) - point[j])
            self.sides[j] = zero_where_less(zero, room, self.sides[j])
        for _ in range(50 + 10 * size):
            self.solve_held(w, wanted)
            step, pull, blocked, released = splat(2.0), zero, -one, -one
            for j in range(size):
                room = (vec_clip(w[j], self.low[j], self.high[j]) - point[j]) / (w[j] - point[j])
                room = where_less(vec_abs(self.sides[j]), vec_abs(wanted[j]), room, step)
                blocked = where_less(room, step, splat(j), blocked)
                step = where_less(room, step, room, step)
                released = where_less(pull, self.sides[j] * mu[j], splat(j), released)
                pull = vec_max(pull, self.sides[j] * mu[j])
            chosen = where_less(blocked, zero, released, blocked)
            if not any_less(-one, chosen):
                return
            for j in range(size):
                point[j] = where_less(step, one, point[j] + step * (w[j] - point[j]), w[j])
                others = vec_abs(chosen - <double>j)
                self.sides[j] = where_less(zero, others, self.sides[j], wanted[j])
        memcpy(w, point, size * sizeof(vec))

    @cython.final
    cdef void solve_held(self, vec* w, vec* wanted) noexcept nogil:
        """Write w = outside + P[:, held] mu, at its limits where held, and the sides it wants."""
        cdef Py_ssize_t j, size = self.size
        cdef vec* mu = self.work + size
        cdef vec zero = splat(0.0)
        cdef vec side, free, kept
        self.solve_multipliers(mu)
        symmetric_times(self.inverse, size, mu, w)
        for j in range(size):
            side, free = self.sides[j], self.outside[j] + w[j]
            # A limit may only push inwards. The slack keeps rounding from starting a cycle.
            kept = zero_where_less(zero, side * mu[j], side)
            wanted[j] = where_less(
                zero, vec_abs(side), kept, self.side_of(j, free, 1e-14 * vec_abs(w[j]))
            )
            w[j] = self.limit_or(j, free)

    @cython.final
    cdef void solve_multipliers(self, vec* mu) noexcept nogil:
        """Solve P[held, held] mu = limits - outside. A lane with fewer rows adds the identity's."""
        cdef Py_ssize_t i, j, at, lane, count, size = self.size, most = 0
        cdef Py_ssize_t* held = self.held
        cdef vec entry = splat(0.0), counts = splat(0.0)
        # No loop's length depends on the lane, since its end would be mispredicted.
        for lane in range(LANES):
            count = 0
            for j in range(size):
                held[count * LANES + lane] = j
                count += (<double*>(self.sides + j))[lane] != 0
            counts, most = with_lane(counts, lane, count), max(most, count)
        for j in range(size):
            mu[j] = self.limit_or(j, self.outside[j]) - self.outside[j]
        for i in range(most):
            for j in range(i + 1):
                for lane in range(LANES):
                    at = triangle(held[i * LANES + lane]) + held[j * LANES + lane]
                    (<double*>&entry)[lane] = (<double*>(self.inverse + at))[lane]
                self.system[triangle(i) + j] = where_less(splat(i), counts, entry, splat(i == j))
            for lane in range(LANES):
                (<double*>&entry)[lane] = (<double*>(mu + held[i * LANES + lane]))[lane]
            self.solution[i] = where_less(splat(i), counts, entry, splat(0.0))
        ldl_factor(self.system, most, self.work + 2 * size)
        ldl_solve(self.system, most, self.solution)
        for i in range(most):
            for lane in range(LANES):
                j = held[i * LANES + lane] if i < lane_of(counts, lane) else size  # past mu
                (<double*>(mu + j))[lane] = (<double*>(self.solution + i))[lane]

    @cython.final
    cdef inline vec limit_or(self, Py_ssize_t j, vec free) noexcept nogil:
        cdef vec side = self.sides[j], zero = splat(0.0)
        return where_less(
            side, zero, splat(self.low[j]), where_less(zero, side, splat(self.high[j]), free)
        )


@cython.final
cdef class Simplex(Box):
    """The box w >= 0, cut by the plane sum(w) = 1."""

    cdef vec* row_sums  # of P

    def __init__(self, Store store, size):
        super().__init__(store, size, 0.0, INFINITY)
        self.row_sums = new_vectors(store, size)

    cdef void project(self, vec* w) noexcept nogil:
        # The result is max(w - level, 0). Michelot's iteration raises the level from below, each
        # time to the one that is right for the coordinates still above it.
        cdef vec zero = splat(0.0), one = splat(1.0), most = w[0], level = splat(-1.0)
        cdef vec total, count, next_level
        cdef Py_ssize_t j
        # Measured from the largest coordinate, the sum of 1 is not lost beside a huge w.
        for j in range(self.size):
            most = vec_max(most, w[j])
        for j in range(self.size):
            w[j] -= most
        while True:
            total = count = zero
            for j in range(self.size):
                total += zero_where_less(w[j], level, w[j])
                count += zero_where_less(w[j], level, one)
            next_level = (total - 1.0) / count
            if not any_less(level, next_level):
                break
            level = vec_max(level, next_level)
        for j in range(self.size):
            w[j] = vec_max(zero, w[j] - level)

    cdef void project_in_norm(self, vec* w, Factors factors, Py_ssize_t block) noexcept nogil:
        # Conditioning on sum(w) = 1 is a rank-one change of w and P. What is left is the box.
        cdef Py_ssize_t j, size = self.size
        cdef vec* ones = self.work
        cdef vec missing
        factors.expand(block, self.inverse, self.work)
        for j in range(size):
            ones[j] = splat(1.0)
            # Keeps the conditioned diagonal positive through rounding.
            self.inverse[triangle(j) + j] *= 1.0 + 1e-15
        symmetric_times(self.inverse, size, ones, self.row_sums)
        cdef vec scale = splat(1.0) / lane_dot(size, ones, self.row_sums)
        self.shift(w, scale * self.shortfall(w), w)
        if self.hold_violations(w):
            add_outer(self.inverse, size, -scale * (1.0 - 1e-15), self.row_sums)
            self.pivot(w)
            # An ill-conditioned P leaves the sum off. Projecting again from so near mends that.
            missing = self.shortfall(w)
            missing = zero_where_less(vec_abs(missing), splat(1e-12), missing)
            if any_less(splat(0.0), vec_abs(missing)):
                self.shift(w, scale * missing, self.outside)
                self.solve_held(w, self.work)
            self.undo_overflow(w)
        self.repair(w)

    cdef inline vec shortfall(self, const vec* w) noexcept nogil:
        cdef vec total = splat(0.0)
        cdef Py_ssize_t j
        for j in range(self.size):
            total += w[j]
        return 1.0 - total

    cdef inline void shift(self, const vec* w, vec amount, vec* out) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size):
            out[j] = w[j] + amount * self.row_sums[j]

    cdef void repair(self, vec* w) noexcept nogil:
        cdef vec total = splat(0.0)
        cdef Py_ssize_t j
        for j in range(self.size):
            w[j] = vec_max(splat(0.0), w[j])
            total += w[j]
        for j in range(self.size):
            w[j] = where_less(splat(0.0), total, w[j] / total, splat(1.0 / self.size))
