# The round of a lone ridge, straight from a tick's tables and with the bits of round.pxi.
#
# It is so short that staging the rows, or gathering the copies, would cost as much again. So a copy
# without a row stays in its lane and learns a row of zeros, whose weight of 0 changes nothing.

cdef void play_lone_ridges(Dealer dealer, const Deal* deal, Span* part) noexcept nogil:
    """Take blocks off the front of `part`, up to one that is short or in which a copy fails."""
    with_constant_size(play_sized_ridges, dealer.lanes.size, <void*>dealer, deal, part)


cdef inline void play_sized_ridges(
    Py_ssize_t size, Dealer dealer, const Deal* deal, Span* part
) noexcept nogil:
    cdef Ticks t = deal.ticks[0]  # Copies, which no store can change.
    cdef Layout at = dealer.state.layout
    cdef Py_ssize_t index, j, copy, row = deal.row, stop = min(part.stop, t.copies // LANES)
    cdef Py_ssize_t x_ahead = ahead(size, &t.x), y_ahead = ahead(1, &t.y)
    cdef const unsigned char* wanted = deal.wanted
    cdef const Form* forms = dealer.state.forms
    cdef bint is_plain = wanted == NULL and not t.weights.per_copy, learns = deal.task == STEP
    cdef bint fades = dealer.state.fades, clips = dealer.state.clips
    cdef vec in_registers[LARGEST_CONSTANT_SIZE]
    cdef vec* x = &in_registers[0] if size <= LARGEST_CONSTANT_SIZE else dealer.lanes.rows
    cdef vec* work = dealer.lanes.second_order.factors.work
    cdef vec* data = dealer.state.data(0)
    cdef vec rows, label, weight, fit, play, loss, step
    cdef Block b
    # These are so already, but now the compiler knows.
    at.point, at.factors, at.noise = OWN_TOTAL, OWN_TOTAL + size, OWN_TOTAL + size + triangle(size)
    t.y.per_copy = t.predictions.per_copy = t.losses.per_copy = 1
    for index in range(part.first, stop):
        copy, b = index * LANES, block_at(&at, data + index * at.size)
        fetch_block(size, cell(&t.x, row, copy) + x_ahead)
        fetch_block(1, cell(&t.y, row, copy) + y_ahead)
        rows = splat(1.0) if wanted == NULL else flags_to_lanes(wanted + copy)
        if unlikely(forms[index].in_rows or not (forms[index].is_apart or is_plain)):
            put_in_lanes(dealer, deal, index, any_less(splat(0.0), rows))
        if not any_less(splat(0.0), rows):
            continue
        read_block(size, &t.x, row, copy, x)
        for j in range(size):
            x[j] = if_weighted(rows, x[j])
        label = splat(0.0)
        if t.y.data != NULL:
            label = if_weighted(rows, loaded(cell(&t.y, row, copy), LANES))
        fit = lane_dot(size, b.points, x)
        play = within(fit, b.own[OWN_LIMIT]) if unlikely(clips) else fit
        loss = (play - label) * (play - label)
        if unlikely(not all_at_most(loss if learns else play * play, splat(LARGEST_LOSS))):
            stop = index
            break
        write_wanted(rows, play, &t.predictions, row, copy, wanted != NULL)
        write_wanted(rows, loss, &t.losses, row, copy, wanted != NULL)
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
    part.first = max(part.first, stop)


cdef void put_in_lanes(
    Dealer dealer, const Deal* deal, Py_ssize_t index, bint has_rows
) noexcept nogil:
    if not dealer.plays_in_place(deal, index):
        dealer.allow_for_mask(deal, index, has_rows)
    dealer.state.to_lanes(index, dealer.gathered)


cdef inline void write_wanted(
    vec rows, vec value, const Strided* table, Py_ssize_t row, Py_ssize_t copy, bint is_masked
) noexcept nogil:
    if table.data != NULL:
        if is_masked:
            value = where_less(splat(0.0), rows, value, loaded(cell(table, row, copy), LANES))
        lanes_to_rows(1, &value, cell(table, row, copy))
