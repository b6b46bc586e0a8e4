# All FLH's exact kernel experts, from one factorisation K + reg C^-1 = L D L'.
#
# The rows are ordered newest first, so each expert's factor is a leading block.
# Keep g = D^-1 L^-1 y. From r = k, v = k(x, x) and fit = 0, a forward solve does in each column j:
#
#     z = r_j;   r -= z L_j;   v -= z^2 / D_j;   fit += z g_j
#
# which leaves the variance and the prediction of the expert whose oldest row is j. Learning the row
# takes a rank-one term from the rest. With p = v + reg / c, and r, v and fit as they are after j:
#
#     beta = -z / (D_j p);   L_j += beta r;   g_j += beta (y - fit);   D_j *= p / (p + z^2 / D_j)
#
# The row then becomes the first column. Here columns and entries keep the history's order, so
# column j has an entry for each row before j, and the loops run downwards.

cdef struct Panel:
    # LANES columns, with their numbers by lane. Their entries follow, in squares of LANES vectors.
    vec inverse_pivots, g
    vec z, variances, fits, scores  # for the row being predicted


cdef inline vec* square_of(Panel* panel, Py_ssize_t block) noexcept nogil:
    return <vec*>(panel + 1) + block * LANES


@cython.final
cdef class NestedKernel(KernelPool):
    """Only the oldest expert keeps its `log_det`."""

    cdef ExpertTable first_rows  # Experts share one, if rows between their births had no weight.
    cdef list buffers  # of the panels
    cdef Buffer index
    cdef Panel** panels
    cdef vec* rest  # r

    def __init__(self, Store store, Kernel kernel, reg, clip, shrinks):
        self.buffers = []
        super().__init__(store, kernel, reg, clip, shrinks)
        self.first_rows = new_table(store, "first_row", 1)
        store.entries["factors"] = NestedKernelFactor(self)

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.first_rows.set(slot, self.length)

    cdef int propose(self, Round* r) except -1 nogil:
        cdef Py_ssize_t p, slot, last = <size_t>self.length // LANES
        cdef size_t row
        self.evaluate_kernel(r.x, 0)
        cdef double variance = (<double*>self.values)[self.length], fit = 0.0
        cdef Panel* panel
        self.start_solve()
        for p in range(last, -1, -1):
            panel = self.panels[p]
            solve_diagonal(panel, square_of(panel, p), self.rest[p], &variance, &fit)
            panel.scores = self.scores_for(panel.fits, panel.variances)
            sweep_panel(False, p, square_of(panel, 0), panel.z, panel.z, self.rest)
        for slot in range(r.live):
            row = <size_t><Py_ssize_t>self.first_rows.get(slot)
            (<double*>r.scores)[slot] = (<double*>&self.panels[row // LANES].scores)[row % LANES]
        return 0

    cdef inline void start_solve(self) noexcept nogil:
        cdef Py_ssize_t last = <size_t>self.length // LANES
        memcpy(self.rest, self.values, last * sizeof(vec))
        self.rest[last] = before_lane(self.length - last * LANES, self.values[last])

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t p, last = <size_t>self.length // LANES, lane = self.length - last * LANES
        cdef double noise = self.reg / r.weight, own = (<double*>self.values)[self.length]
        cdef double least = first_lane(self.panels[0].variances)
        cdef Panel* panel
        cdef vec beta, scaled, inverse
        check_variance(own, noise, r.number)
        check_variance(least, noise, r.number)
        if lane == LANES - 1:
            with gil:
                self.check_room(self.bytes_after(None, 0, 1), r.number)
                self.grow_history(self.length + 2)
        self.start_solve()
        for p in range(last, -1, -1):
            panel = self.panels[p]
            scaled, inverse = panel.z * panel.inverse_pivots, splat(1.0) / (panel.variances + noise)
            beta = -scaled * inverse
            panel.g = plus_product(panel.g, beta, r.y[0] - panel.fits)
            panel.inverse_pivots += scaled * scaled * inverse
            update_diagonal(square_of(panel, p), panel.z, beta, self.rest[p])
            sweep_panel(True, p, square_of(panel, 0), panel.z, beta, self.rest)
        panel, inverse = self.panels[last], splat(1.0 / (own + noise))
        self.start_solve()
        for p in range(last + 1):
            square_of(panel, p)[lane] = self.rest[p] * inverse
        panel.inverse_pivots = with_lane_of(panel.inverse_pivots, lane, inverse)
        panel.g = with_lane_of(panel.g, lane, r.y[0] * inverse)
        self.log_dets.at(0)[0] += log1p(least / noise)
        self.length += 1
        return 0

    cdef int grow_history(self, Py_ssize_t rows) except -1:
        KernelPool.grow_history(self, rows)
        cdef Py_ssize_t p, count = blocks_for(rows)
        cdef Buffer index = aligned_zeros(count * (LANES + 1))
        for p in range(len(self.buffers), count):
            self.buffers.append(aligned_zeros(panel_bytes(p) // sizeof(double)))
        self.index, self.rest = index, <vec*>index.data
        self.panels = <Panel**>(self.rest + count)
        for p in range(count):
            self.panels[p] = <Panel*>(<Buffer>self.buffers[p]).data
        return 0

    cdef double bytes_after(self, births, int64_t rounds, int64_t more) except -1:
        cdef double rows = <double>self.length + more + LANES
        return rows * (0.5 * rows + LANES + 8) * sizeof(double) + self.history_bytes(rows)

    cdef int inspect_loaded(self, Py_ssize_t live) except -1:
        first_rows = self.first_rows.dump(live)
        if not np.isin(first_rows, np.arange(self.length + 1)).all():
            raise ValueError("the state has an expert with rows that the history has not")
        return 0

    cdef object dual_coef(self, shares):
        first_rows = self.first_rows.dump(len(shares)).ravel().astype(np.int64)
        return self.duals(np.bincount(first_rows, shares, self.length + 1).cumsum()[:self.length])

    cdef object expert_coef(self, Py_ssize_t live):
        return self.duals(np.arange(self.length) >= self.first_rows.dump(live))

    cdef object duals(self, shares):
        """Return L'^-1 (shares g) for each row of shares, which say how much each column counts."""
        cdef Py_ssize_t j
        packed, dual = NestedKernelFactor(self).dump(0), np.zeros_like(shares, np.float64)
        for j in range(self.length):
            column = packed[column_start(j):column_start(j + 1)]
            dual[..., j] = shares[..., j] * column[j + 1] - dual[..., :j] @ column[:j]
        return dual


cdef inline Py_ssize_t panel_bytes(Py_ssize_t p) noexcept:
    return sizeof(Panel) + (p + 1) * LANES * sizeof(vec)


cdef inline void solve_diagonal(
    Panel* panel, const vec* square, vec z, double* variance, double* fit
) noexcept nogil:
    """Solve in the square where a panel meets the diagonal."""
    cdef int lane
    for lane in range(LANES - 1, 0, -1):
        z = minus_product(z, square[lane], splat(lane_of(z, lane)))
    cdef vec lost = z * z * panel.inverse_pivots, gained = z * panel.g
    cdef vec variances = lost, fits = gained
    # To subtract a running sum in place of each term would lose up to four digits.
    for lane in range(LANES - 1, -1, -1):
        variance[0] -= lane_of(lost, lane)
        fit[0] += lane_of(gained, lane)
        variances, fits = with_lane(variances, lane, variance[0]), with_lane(fits, lane, fit[0])
    panel.z, panel.variances, panel.fits = z, variances, fits


cdef inline void update_diagonal(own_vecs square, vec z, vec beta, vec rest) noexcept nogil:
    cdef int lane
    for lane in range(LANES - 1, 0, -1):
        rest = minus_product(rest, square[lane], splat(lane_of(z, lane)))
        square[lane] += before_lane(lane, rest) * lane_of(beta, lane)


cdef inline void sweep_panel(
    bint updates, Py_ssize_t blocks, own_vecs squares, vec z, vec beta, own_vecs rest
) noexcept nogil:
    """Take r through a panel's other squares, the nearest first, since it is needed soonest."""
    cdef vec zs[LANES]
    cdef vec betas[LANES]
    cdef vec entry, own
    cdef Py_ssize_t b
    cdef int lane
    for lane in range(LANES):
        zs[lane], betas[lane] = splat(lane_of(z, lane)), splat(lane_of(beta, lane))
    for b in range(blocks - 1, -1, -1):
        own = rest[b]
        for lane in range(LANES - 1, -1, -1):
            entry = squares[b * LANES + lane]
            own = minus_product(own, entry, zs[lane])
            if updates:
                squares[b * LANES + lane] = plus_product(entry, own, betas[lane])
        rest[b] = own


@cython.final
cdef class NestedKernelFactor(Entry):
    """For each column: its entries, 1 / D and g."""

    cdef NestedKernel pool

    def __init__(self, NestedKernel pool):
        self.pool = pool

    cdef object dump(self, Py_ssize_t live):
        packed = np.empty(column_start(self.pool.length))
        self.exchange(<double*>data_of(packed), False)
        return packed

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (column_start(self.pool.length),))
        packed = np.ascontiguousarray(array)
        self.exchange(<double*>data_of(packed), True)
        return 0

    cdef void exchange(self, double* packed, bint loading) noexcept:
        cdef Py_ssize_t i, j
        cdef Panel* panel
        cdef double* own
        for j in range(self.pool.length):
            panel = self.pool.panels[j // LANES]
            for i in range(j + 2):
                if i < j:
                    own = <double*>(square_of(panel, i // LANES) + j % LANES) + i % LANES
                else:
                    own = <double*>(&panel.inverse_pivots if i == j else &panel.g) + j % LANES
                if loading:
                    own[0] = packed[column_start(j) + i]
                else:
                    packed[column_start(j) + i] = own[0]


cdef inline Py_ssize_t column_start(Py_ssize_t j) noexcept:
    return triangle(j) + j
