# The projection of w onto a ball in A's norm is x = (I + mu P)^-1 w, with |x| = radius.
#
# Lanczos' method finds orthonormal columns Q, the first along w, for which T = Q'PQ is tridiagonal.
# Then x = radius Q y, where (I + mu T) y = e_1 |w| / radius. A few columns are usually enough, and
# each costs d^2. Since 1 / |y| is concave and nearly linear in mu, Newton's method climbs to the mu
# with |y| = 1 in a few steps. One of those follows each new column.

cdef const double BALL_TOLERANCE = 1e-13


cdef struct LanczosStep:
    vec diagonal, below  # of T, in units of its first entry
    vec inverse_pivot, y
    vec kept  # the y of a lane's last step
    vec overlap


@cython.final
cdef class Ball(Domain):
    cdef double radius
    cdef vec* basis  # Q, a column after another
    cdef LanczosStep* steps

    def __init__(self, size, radius):
        super().__init__(size)
        self.radius = radius

    cdef int allow_matrix_norms(self, Store store) except -1:
        cdef Py_ssize_t fields = sizeof(LanczosStep) // sizeof(vec)
        self.basis = new_vectors(store, (self.size + 1) * self.size)
        self.steps = <LanczosStep*>new_vectors(store, (self.size + 1) * fields)
        return Domain.allow_matrix_norms(self, store)

    cdef void project(self, vec* w) noexcept nogil:
        cdef vec squared = lane_dot(self.size, w, w), most = splat(self.radius * self.radius)
        cdef vec scale
        cdef Py_ssize_t j
        if any_less(most, squared):
            scale = where_less(most, squared, splat(self.radius) / vec_sqrt(squared), splat(1.0))
            for j in range(self.size):
                w[j] *= scale

    cdef void project_in_norm(self, vec* w, Factors factors, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t i, j, count, size = self.size
        cdef vec length = vec_sqrt(lane_dot(size, w, w)), ratio = length * (1.0 / self.radius)
        cdef vec zero = splat(0.0), scale = splat(1.0) / length
        cdef vec moves = where_less(splat(BALL_TOLERANCE), ratio - 1.0, splat(1.0), zero)
        if any_less(zero, moves):
            for j in range(size):
                self.outside[j], self.basis[j] = w[j], if_weighted(moves, w[j] * scale)
            count = self.solve(factors, block, ratio, moves)
            set_to_zero(size, w)
            for i in range(count + 1):
                scale = self.steps[i].kept * self.radius
                for j in range(size):
                    w[j] = plus_product(w[j], scale, self.basis[i * size + j])
            for j in range(size):
                w[j] = where_less(zero, moves, w[j], self.outside[j])
            self.undo_overflow(w)
        self.project(w)

    cdef inline Py_ssize_t solve(
        self, Factors factors, Py_ssize_t block, vec ratio, vec is_open
    ) noexcept nogil:
        """Write each lane's y to `kept`, and return the count of columns."""
        cdef LanczosStep* steps = self.steps
        cdef vec zero = splat(0.0), mu = if_weighted(is_open, ratio - 1.0)
        cdef vec unit = zero, squared, curved, excess, residual, growth
        cdef Py_ssize_t i, _, count = 0
        for _ in range(self.size + 50):
            if count < self.size:
                factors.multiply(
                    block, self.basis + count * self.size, self.basis + (count + 1) * self.size
                )
                with_constant_size(
                    extend_basis, self.size, count, self.basis, steps, &unit, is_open
                )
                count += 1
            squared = solve_tridiagonal(count, steps, mu, ratio, &curved)
            for i in range(count):
                steps[i].kept = where_less(zero, is_open, steps[i].y, steps[i].kept)
            excess = vec_sqrt(squared) - 1.0
            residual = mu * steps[count - 1].below * steps[count - 1].y
            # Adding the residual mends the tiny coordinates of huge features, where mu P is near 0.
            steps[count].kept = if_weighted(is_open, -residual)
            residual = vec_max(vec_abs(excess), vec_abs(residual))
            is_open = where_less(splat(BALL_TOLERANCE), residual, is_open, zero)
            if not any_less(zero, is_open):
                break
            growth = vec_clip(excess * squared / (squared - curved), -0.9, 1e50)
            mu = where_less(curved, squared * is_open, plus_product(mu, mu, growth), mu)
        return count


cdef inline void extend_basis(
    Py_ssize_t size, Py_ssize_t last, own_vecs basis, LanczosStep* steps, vec* unit, vec is_open
) noexcept nogil:
    """Turn P times the last column, which follows it, into the next column and a step."""
    cdef const vec* q = basis + last * size
    cdef vec* z = basis + (last + 1) * size
    cdef vec diagonal = lane_dot(size, z, q)
    cdef Span coordinates = Span(0, size)
    cdef Py_ssize_t i, j
    if last == 0:
        unit[0] = if_weighted(is_open, splat(1.0) / diagonal)
    for j in range(size):
        z[j] = minus_product(z[j], diagonal, q[j]) * unit[0]
        if last:
            z[j] = minus_product(z[j], steps[last - 1].below, q[j - size])
    # Rounding would soon undo the orthogonality, and d columns would then not be enough.
    for i in range(last + 1):
        steps[i].overlap = lane_dot(size, z, basis + i * size)
    in_groups(subtract_overlaps, coordinates, size, last + 1, basis, steps, z)
    cdef vec length = vec_sqrt(lane_dot(size, z, z) + 1e-200)
    cdef vec scale = if_weighted(is_open, splat(1.0) / length)
    for j in range(size):
        z[j] *= scale
    steps[last].diagonal = diagonal * unit[0]
    steps[last].below = length if last + 1 < size else splat(0.0)


cdef inline void subtract_overlaps(
    int count, Py_ssize_t first, Py_ssize_t size, Py_ssize_t columns, const vec* basis,
    const LanczosStep* steps, vec* z
) noexcept nogil:
    cdef vec rest[LARGEST_GROUP]
    cdef Py_ssize_t i, k
    for k in range(count):
        rest[k] = z[first + k]
    for i in range(columns):
        for k in range(count):
            rest[k] = minus_product(rest[k], steps[i].overlap, basis[i * size + first + k])
    for k in range(count):
        z[first + k] = rest[k]


cdef inline vec solve_tridiagonal(
    Py_ssize_t count, LanczosStep* steps, vec mu, vec ratio, vec* curved
) noexcept nogil:
    """Write y and y' (I + mu T)^-1 y, and return |y|^2. The pivots go from the bottom up."""
    cdef vec one = splat(1.0), inverse = splat(0.0), y = ratio, squared = splat(0.0), link
    cdef Py_ssize_t i
    for i in range(count - 1, -1, -1):
        link = mu * steps[i].below
        inverse = one / vec_max(one, 1.0 + mu * steps[i].diagonal - link * (link * inverse))
        steps[i].inverse_pivot = inverse
    for i in range(count):
        steps[i].y = y * steps[i].inverse_pivot
        squared = plus_product(squared, steps[i].y, steps[i].y)
        y *= -mu * steps[i].below * steps[i].inverse_pivot
    y = inverse = curved[0] = splat(0.0)
    for i in range(count - 1, -1, -1):
        y = minus_product(steps[i].y, mu * steps[i].below * inverse, y)
        inverse = steps[i].inverse_pivot
        curved[0] = plus_product(curved[0], y, y * inverse)
    return squared
