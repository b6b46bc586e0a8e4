# AFLH's turnover, for a model in each lane.

cdef enum:
    # The rows of a table of slots by lane, as `Ledger.own_slots` has it.
    RETIRING, HEIR, NEWBORN


cdef void turn_over_together(Lanes lanes, const Block* b) noexcept nogil:
    cdef const Layout* at = &lanes.state.layout
    cdef Py_ssize_t j, live = lanes.clock.live, slot = lanes.clock.change.newborn
    cdef vec share = splat(1.0 / lanes.clock.number)
    replace_weights(lanes, b, lanes.clock.change, NULL, share, live, max(live, slot + 1))
    for j in range(lanes.size):
        b.points[slot * lanes.size + j] = lanes.coef[j]
    cdef bint has_factors = lanes.clock.factors == NULL
    if at.factors:
        start_learner(at, lanes.size, <double*>b.own, LANES, LANES, slot, has_factors)


cdef void turn_over_apart(Lanes lanes, const Block* b) noexcept nogil:
    """Each copy has its own slots. Its round has been counted."""
    cdef Py_ssize_t slots[3 * LANES]
    cdef Py_ssize_t size = lanes.size, live = most_live(b)
    cdef bint hands_over = (<PrunedHistory>lanes.clock.schedule).hand_over
    cdef Turnover change = Turnover(RETIRING, <Py_ssize_t>HEIR if hands_over else NOBODY, NEWBORN)
    with_constant_size(hold_idle_experts, size, live, b[0], lanes.state.pool.origin)
    find_slots(<PrunedHistory>lanes.clock.schedule, b, live, slots)
    replace_weights(lanes, b, change, slots, splat(1.0) / b.own[OWN_ROUNDS], live, most_live(b))
    with_constant_size(seat_newborns, size, lanes.state.layout, b.own, slots, lanes.coef)


cdef inline void hold_idle_experts(
    Py_ssize_t size, Py_ssize_t live, Block b, const double* origin
) noexcept nogil:
    cdef Py_ssize_t slot, j
    cdef vec* point
    for slot in range(<Py_ssize_t>-lane_max(-b.own[OWN_LIVE]), live):
        point = b.points + slot * size
        for j in range(size):
            point[j] = where_less(splat(0.0), b.born[slot], point[j], splat(origin[j]))


cdef inline void seat_newborns(
    Py_ssize_t size, Layout at, vec* data, const Py_ssize_t* slots, const vec* points
) noexcept nogil:
    cdef Py_ssize_t lane, slot, j
    cdef double* own
    for lane in range(LANES):
        own, slot = <double*>data + lane, slots[NEWBORN * LANES + lane]
        own[(at.born + slot) * LANES] = own[OWN_ROUNDS * LANES] + 1.0
        for j in range(size):
            own[(at.point + slot * size + j) * LANES] = (<const double*>(points + j))[lane]
        start_learner(&at, size, own, LANES, 1, slot, at.factors > 0)


cdef inline void find_slots(
    PrunedHistory schedule, const Block* b, Py_ssize_t live, Py_ssize_t* slots
) noexcept nogil:
    """Do `PrunedHistory.turnover` from the births, and count the newborns that need a new slot."""
    cdef vec expiring, heir, leaves = splat(NOBODY), inherits = splat(NOBODY), slot = splat(0.0)
    cdef int64_t expert
    cdef Py_ssize_t e, lane
    for lane in range(LANES):
        expert = schedule.last_played_by(<int64_t>(<double*>(b.own + OWN_ROUNDS))[lane])
        (<double*>&expiring)[lane] = expert if expert > 0 else NOBODY
        (<double*>&heir)[lane] = expert + lowbit(expert) if expert > 0 else NOBODY
    for e in range(live):
        slot += 1.0  # At most one matches, and takes the sum from NOBODY to its slot.
        leaves += where_equal(b.born[e], expiring, slot, splat(0.0))
        inherits += where_equal(b.born[e], heir, slot, splat(0.0))
    slot = where_less(leaves, splat(0.0), b.own[OWN_LIVE], leaves)
    b.own[OWN_LIVE] = vec_max(b.own[OWN_LIVE], slot + 1.0)
    for lane in range(LANES):
        slots[RETIRING * LANES + lane] = <Py_ssize_t>(<double*>&leaves)[lane]
        slots[HEIR * LANES + lane] = <Py_ssize_t>(<double*>&inherits)[lane]
        slots[NEWBORN * LANES + lane] = <Py_ssize_t>(<double*>&slot)[lane]


cdef inline void replace_weights(
    Lanes lanes, const Block* b, Turnover change, const Py_ssize_t* own_slots, vec share,
    Py_ssize_t live, Py_ssize_t live_after
) noexcept nogil:
    """Retire an expert and admit the newborn, whose point is left in `lanes.coef`."""
    cdef Span before = Span(0, live), after = Span(0, live_after)
    cdef Ledger ledger = ledger_of(b, &before)
    ledger.own_slots = own_slots
    cdef Weight newborn = retire(&ledger, change, share)
    b.own[OWN_TOTAL], ledger.spans = ledger.total, &after
    if lanes.model.warm_point == NULL:
        splat_all(lanes.size, lanes.state.pool.origin, lanes.coef)
    else:
        write_slot(&ledger, b.weights, change.newborn, splat(0.0))
        lanes.find_coef(live, b)
    admit(&ledger, change.newborn, newborn)
    b.own[OWN_TOTAL] = ledger.total
