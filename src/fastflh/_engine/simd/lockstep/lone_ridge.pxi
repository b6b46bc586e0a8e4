# The round of a lone ridge, straight from a tick's tables and with the bits of round.pxi.
#
# It is so short that staging the rows, or gathering the copies, would cost as much again. So a copy
# without a row stays in its lane and learns a row of zeros, whose weight of 0 changes nothing.

cdef void play_lone_ridges(Dealer dealer, const Deal* deal, Span* part) noexcept nogil:
    """Take blocks off the front of `part`, up to one that is short or in which a copy fails."""
    cdef Py_ssize_t stop, first, whole = min(part.stop, deal.ticks.copies // LANES)
    cdef uint64_t left = 0
    while part.first < whole and not left:
        first, stop = part.first, min(part.first + 64, whole)
        left = blocks_with_rows(dealer, deal, Span(first, stop))
        with_constant_size(play_sized_ridges, dealer.lanes.size, <void*>dealer, deal, first, &left)
        part.first = first + trailing_zeros(left) if left else stop


cdef inline uint64_t blocks_with_rows(Dealer dealer, const Deal* deal, Span part) noexcept nogil:
    """Return a bit for each, since a branch would be mispredicted. Put all in lanes."""
    cdef const unsigned char* wanted = deal.wanted
    cdef const Form* forms = dealer.state.forms
    cdef bint has_rows, is_plain = wanted == NULL and not deal.ticks.weights.per_copy
    cdef uint64_t blocks = 0, none = 0
    cdef Py_ssize_t index
    for index in range(part.first, part.stop):
        has_rows = wanted == NULL or memcmp(wanted + index * LANES, &none, LANES) != 0
        blocks |= <uint64_t>has_rows << (index - part.first)
        if unlikely(forms[index].in_rows or not (forms[index].is_apart or is_plain)):
            if not dealer.plays_in_place(deal, index):
                dealer.allow_for_mask(deal, index, has_rows)
            dealer.state.to_lanes(index, dealer.gathered)
    return blocks


cdef inline void play_sized_ridges(
    Py_ssize_t size, Dealer dealer, const Deal* deal, Py_ssize_t first, uint64_t* blocks
) noexcept nogil:
    """Play the blocks whose bits are set, and clear those, until a copy fails."""
    cdef Ticks t = deal.ticks[0]  # Copies, which no store can change.
    cdef Layout at = dealer.state.layout
    cdef Py_ssize_t index, j, copy, row = deal.row
    cdef Py_ssize_t x_ahead = ahead(size, &t.x), y_ahead = ahead(1, &t.y)
    cdef uint64_t left = blocks[0]
    cdef const unsigned char* wanted = deal.wanted
    cdef bint is_masked = wanted != NULL
    cdef bint learns = deal.task == STEP, fades = dealer.state.fades, clips = dealer.state.clips
    cdef vec in_registers[LARGEST_CONSTANT_SIZE]
    cdef vec* x = &in_registers[0] if size <= LARGEST_CONSTANT_SIZE else dealer.lanes.rows
    cdef vec* work = dealer.lanes.second_order.factors.work
    cdef vec* data = dealer.state.data(0)
    cdef vec rows, label, weight, fit, play, loss, step
    cdef Block b
    # These are so already, but now the compiler knows.
    at.point, at.factors, at.noise = OWN_TOTAL, OWN_TOTAL + size, OWN_TOTAL + size + triangle(size)
    t.y.per_copy = t.predictions.per_copy = t.losses.per_copy = 1
    while left:
        index = first + trailing_zeros(left)
        copy, b = index * LANES, block_at(&at, data + index * at.size)
        fetch_block(size, cell(&t.x, row, copy) + x_ahead)
        fetch_block(1, cell(&t.y, row, copy) + y_ahead)
        rows = splat(1.0)
        if is_masked:
            rows = flags_to_lanes(wanted + copy)
            fetch_block(size, cell(&t.x, row, copy + LANES) + x_ahead)  # which may be passed over
        read_block(size, &t.x, row, copy, x)
        for j in range(size):
            x[j] = if_weighted(rows, x[j])
        label = splat(0.0)
        if t.y.data != NULL:
            label = if_weighted(rows, loaded(cell(&t.y, row, copy), LANES))
        fit = lane_dot(size, b.points, x)
        play = within(fit, b.own[OWN_LIMIT]) if clips else fit
        loss = (play - label) * (play - label)
        if unlikely(not all_at_most(loss if learns else play * play, splat(LARGEST_LOSS))):
            break
        left &= left - 1
        write_wanted(rows, play, &t.predictions, row, copy, is_masked)
        write_wanted(rows, loss, &t.losses, row, copy, is_masked)
        if not learns:
            continue
        read_block(1, &t.weights, row, copy, &weight)
        weight = if_weighted(rows, weight)
        b.own[OWN_ROUNDS] += rows
        if fades:
            fade_factors(size, &b, b.factors, weight)
        step = weight * (label - fit)
        sized_absorb(size, b.factors, x, weight, &step, b.points, work)
        learn_noise(1, &b, fades, &fit, &step, label, weight)
    blocks[0] = left


cdef inline void write_wanted(
    vec rows, vec value, const Strided* table, Py_ssize_t row, Py_ssize_t copy, bint is_masked
) noexcept nogil:
    if table.data != NULL:
        if is_masked:
            value = where_less(splat(0.0), rows, value, loaded(cell(table, row, copy), LANES))
        lanes_to_rows(1, &value, cell(table, row, copy))
