# Portfolio ONS over many assets, of which an expert holds few. It solves on those alone.
#
# On the simplex g.p = 1 + h.p, with h = g - 1. So the projection is the p with the least
#
#     p'Ap / 2 - b.p,   where A = I + sum c h h'   and   b = start + (target - 1) sum c h.
#
# If it holds the assets H, then A[H, H] p = b[H] - level, with the level that makes sum(p) = 1.
# Each other asset must have a slope A p - b + level of at least 0.
#
# Young experts hold the most assets, but have seen few rows. They keep the rows z = sqrt(c) h of
# Z in place of A = I + Z'Z, and Woodbury's identity gives a system with an unknown for each.

cdef enum:
    MOST_ROWS_KEPT = 18

# Woodbury's identity loses the digits of |z|^2, which is huge when a wealth is nearly lost.
cdef const double LARGEST_ROW_KEPT = 1e3


@cython.final
cdef class WidePortfolioONS(Pool):
    cdef RowTable matrices, targets  # A or Z, and b
    cdef ExpertTable ages  # the rows in Z, or `most_rows` once there is an A
    cdef Py_ssize_t tiles, most_rows
    cdef double target, eta

    # The workspace of one expert.
    cdef vec* portfolio
    cdef vec* slopes
    cdef vec* is_held  # 1 or 0
    cdef vec* row
    cdef vec** system  # its rows
    cdef vec** picked  # rows of A or Z
    cdef Py_ssize_t* held
    cdef double* inverses
    cdef double* solution
    cdef double* feasible

    def __init__(self, Store store, size, beta, delta, eta):
        self.matrices = RowTable(store, "matrix", size, size)
        super().__init__(store, size, Simplex(store, size))
        self.targets, self.ages = RowTable(store, "target", 1, size), new_table(store, "rows", 1)
        self.tiles, self.most_rows = blocks_for(size), min(size // 2, MOST_ROWS_KEPT)
        self.target, self.eta = delta * (1.0 + 1.0 / beta), eta
        self.portfolio, self.slopes = new_vectors(store, self.tiles), new_vectors(store, self.tiles)
        self.is_held, self.row = new_vectors(store, self.tiles), new_vectors(store, self.tiles)
        self.system, self.picked = <vec**>store.doubles(size), <vec**>store.doubles(size + LANES)
        self.held, self.feasible = <Py_ssize_t*>store.doubles(size + 1), store.doubles(size)
        self.inverses, self.solution = store.doubles(size), store.doubles(size)
        cdef Py_ssize_t i, stride = blocks_for(size + 2)
        cdef vec* system = new_vectors(store, size * stride)
        for i in range(size):
            self.system[i] = system + i * stride

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.points.put(slot, start)
        self.ages.set(slot, 0.0)
        load_row(self.size, start, self.targets.rows(slot))

    cdef int inspect_loaded(self, Py_ssize_t live) except -1:
        if not np.isin(self.ages.dump(live), np.arange(self.most_rows + 1)).all():
            raise ValueError("the state has an expert with an invalid count of rows")
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t slot, j
        cdef double root = sqrt(r.weight), scale
        for slot in range(r.live):
            scale = -(<double*>r.slopes)[slot]  # g = scale * direction
            for j in range(self.size):
                (<double*>self.row)[j] = root * (scale * r.direction[j] - 1.0)
            for j in range(self.tiles):
                self.targets.rows(slot)[j] += (self.target - 1.0) * root * self.row[j]
            self.absorb(slot)
            self.project(slot)
        return 0

    cdef void absorb(self, Py_ssize_t slot) noexcept nogil:
        """Add `row` to an expert's Z or A."""
        cdef Py_ssize_t i, j, tiles = self.tiles, age = <Py_ssize_t>self.ages.get(slot)
        cdef vec* matrix = self.matrices.rows(slot)
        cdef const vec* row = self.row
        cdef vec amount
        if age == self.most_rows:
            for i in range(self.size):
                amount = splat((<double*>row)[i])
                for j in range(tiles):
                    matrix[i * tiles + j] = plus_product(matrix[i * tiles + j], amount, row[j])
            return
        memcpy(matrix + age * tiles, row, tiles * sizeof(vec))
        if age + 1 < self.most_rows and lane_sum(lane_dot(tiles, row, row)) < LARGEST_ROW_KEPT:
            self.ages.set(slot, age + 1)
            return
        self.ages.set(slot, self.most_rows)
        for j in range(age + 1):
            memcpy(self.system[j], matrix + j * tiles, tiles * sizeof(vec))
        memset(matrix, 0, self.size * tiles * sizeof(vec))
        for i in range(self.size):
            for j in range(age + 1):
                self.solution[j] = (<double*>self.system[j])[i]
            (<double*>(matrix + i * tiles))[i] = 1.0
            add_rows(Span(0, tiles), age + 1, self.system, self.solution, matrix + i * tiles)

    cdef void project(self, Py_ssize_t slot) noexcept nogil:
        """From the assets that were held, pivot as `Box.pivot` does."""
        cdef double* point = self.points.at(slot)
        cdef double spread = self.eta / self.size, total = 0.0
        cdef Py_ssize_t j, wrong = self.size + 1, fewest = wrong, patience = 0
        for j in range(self.size):
            (<double*>self.is_held)[j] = point[j * LANES] > spread or self.eta == 1
        while wrong and patience >= 0:
            self.solve(slot)
            wrong = self.exchange_wrong()
            patience, fewest = 3 if wrong < fewest else patience - 1, min(fewest, wrong)
        if wrong:
            self.descend(slot)
        for j in range(self.tiles):
            self.portfolio[j] = vec_max(splat(0.0), self.portfolio[j])
            total += lane_sum(self.portfolio[j])
        if 0 < total < INFINITY:  # An A that is singular in float64 may leave no number.
            total = (1.0 - self.eta) / total
            for j in range(self.size):
                point[j * LANES] = total * (<double*>self.portfolio)[j] + spread

    cdef inline Py_ssize_t exchange_wrong(self) noexcept nogil:
        """Move each asset that is on the wrong side to the other, and return their count."""
        cdef vec zero = splat(0.0), count = zero, is_wrong
        cdef Py_ssize_t j
        for j in range(self.tiles):
            is_wrong = where_less(
                where_less(zero, self.is_held[j], self.portfolio[j], self.slopes[j]), zero,
                before_lane(self.size - j * LANES, splat(1.0)), zero,
            )
            self.is_held[j], count = vec_abs(self.is_held[j] - is_wrong), count + is_wrong
        return <Py_ssize_t>lane_sum(count)

    cdef void descend(self, Py_ssize_t slot) noexcept nogil:
        """The primal active-set method, as in `Box.descend`, from the last portfolio."""
        cdef double* is_held = <double*>self.is_held
        cdef double* goal = <double*>self.portfolio
        cdef double* point = self.feasible
        cdef double step, slope
        cdef Py_ssize_t j, _, blocked, released
        for j in range(self.size):
            point[j] = self.points.at(slot)[j * LANES]
            is_held[j] = point[j] > 0
        for _ in range(50 + 10 * self.size):
            self.solve(slot)
            step, slope, blocked, released = 1.0, 0.0, NOBODY, NOBODY
            for j in range(self.size):
                if goal[j] < 0 and point[j] <= step * (point[j] - goal[j]):
                    step, blocked = point[j] / (point[j] - goal[j]), j
                if not is_held[j] and (<double*>self.slopes)[j] < slope:
                    slope, released = (<double*>self.slopes)[j], j
            for j in range(self.size):
                point[j] = larger(0.0, (1.0 - step) * point[j] + step * goal[j])
            if blocked != NOBODY:
                point[blocked] = is_held[blocked] = 0.0
            elif released != NOBODY:
                is_held[released] = 1.0
            else:
                break
        memcpy(goal, point, self.size * sizeof(double))

    cdef void solve(self, Py_ssize_t slot) noexcept nogil:
        """Write the portfolio on the held assets, and the slopes of the others."""
        cdef const vec* target = self.targets.rows(slot)
        cdef Py_ssize_t i, j, age = <Py_ssize_t>self.ages.get(slot)
        cdef bint is_young = age < self.most_rows
        cdef Py_ssize_t count = self.by_rows(slot, age) if is_young else self.by_assets(slot)
        cdef double excess = 0.0, rate = 0.0  # sum(p) = excess - level rate
        cdef const double* sides
        triangulate(count, count + 2, self.system, self.inverses, self.solution)
        for i in range(count):
            sides = <double*>self.system[i] + count
            excess += sides[0] * (sides[1] * self.inverses[i])
            rate += sides[1] * (sides[1] * self.inverses[i])
        if is_young:
            excess = lane_sum(lane_dot(self.tiles, self.is_held, target)) - excess
            rate = lane_sum(lane_dot(self.tiles, self.is_held, self.is_held)) - rate
        cdef double level = (excess - 1.0) / rate
        for i in range(count):
            sides = <double*>self.system[i] + count
            self.solution[i] = sides[0] - level * sides[1]
        substitute(count, self.system, self.inverses, self.solution)
        for j in range(self.tiles):
            self.slopes[j] = level - target[j]
        add_rows(Span(0, self.tiles), count, self.picked, self.solution, self.slopes)
        for j in range(self.tiles):
            # The slopes lack I p, and that makes up the 0 of a held asset.
            self.portfolio[j] = -self.slopes[j] * self.is_held[j] if is_young else splat(0.0)
            # The slack keeps rounding from starting a cycle.
            self.slopes[j] += 1e-15 * (fabs(level) + vec_abs(target[j]))
        for i in range(0 if is_young else count):
            (<double*>self.portfolio)[self.held[i]] = self.solution[i]

    cdef inline Py_ssize_t by_assets(self, Py_ssize_t slot) noexcept nogil:
        """Write A[H, H] beside b[H] and 1, and return its size."""
        cdef Py_ssize_t i, j, count = 0
        cdef double* row
        for j in range(self.size):  # A branch here would be mispredicted.
            self.held[count] = j
            count += (<double*>self.is_held)[j] != 0
        for i in range(count):
            row = <double*>self.system[i]
            self.picked[i] = self.matrices.rows(slot) + self.held[i] * self.tiles
            # What lies beside the entries is eliminated too, and must not grow without bound.
            self.system[i][<size_t>i // LANES] = splat(0.0)
            self.system[i][<size_t>(count + 1) // LANES] = splat(0.0)
            for j in range(i, count):
                row[j] = (<double*>self.picked[i])[self.held[j]]
            row[count], row[count + 1] = (<double*>self.targets.rows(slot))[self.held[i]], 1.0
        return count

    cdef inline Py_ssize_t by_rows(self, Py_ssize_t slot, Py_ssize_t age) noexcept nogil:
        """With Y = Z[:, H], write I + Y Y' beside Y b[H] and Y 1, and return its size."""
        cdef Py_ssize_t i, j
        for i in range(age + 1 + LANES):
            self.picked[i] = self.matrices.rows(slot) + i * self.tiles if i < age else self.is_held
        self.picked[age] = self.targets.rows(slot)
        for i in range(age):
            for j in range(self.tiles):
                self.row[j] = self.picked[i][j] * self.is_held[j]
            for j in range(<size_t>i // LANES, blocks_for(age + 2)):
                self.system[i][j] = row_dots(self.tiles, self.picked + j * LANES, self.row)
            self.system[i][<size_t>i // LANES] += with_lane(splat(0.0), i % LANES, 1.0)
        return age
