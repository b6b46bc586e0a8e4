# What a Mixer reports, for some blocks. Each function writes their part of a table by copy.

cdef Py_ssize_t view(Dealer dealer, Py_ssize_t index, bint is_whole, Block* b) noexcept nogil:
    """Show a block in lanes, and return its most experts. Unless `is_whole`, only for its coef."""
    cdef double* rows[LANES]
    cdef Span spans[MOST_TABLES + 1]
    cdef Form form = dealer.state.forms[index]
    cdef Py_ssize_t k
    b[0] = block_at(
        &dealer.state.layout, dealer.gathered if form.in_rows else dealer.state.data(index)
    )
    if form.in_rows:
        dealer.state.find_rows(index, rows)
        for k in range(dealer.state.find_spans(rows, is_whole, spans)):
            gather_quads(rows, spans[k].first, spans[k].stop, dealer.gathered)
    elif is_whole:
        dealer.state.spell_out(index, dealer.clock)
    return most_live(b) if form.in_rows or form.is_apart else dealer.clock.live


cdef bint answer_candidates(Dealer dealer, const Ticks* t, Py_ssize_t rows) noexcept nogil:
    """Fetch each block once for all rows. Return False if a copy fails, and leave that to ticks."""
    cdef Task task = FIND_VARIANCE if t.asks_variance else PREDICT
    cdef Py_ssize_t index, row
    cdef Span part
    cdef Block b
    cdef Tile tile
    for index in range(dealer.state.blocks):
        view(dealer, index, t.asks_variance, &b)
        tile = Tile(task, b.own, 1, False, dealer.state.forms[index].is_apart, 0)
        part = Span(index, index + 1)
        for row in range(rows):
            read_lanes(dealer.lanes.size, &t.x, row, part, t.copies, dealer.lanes.rows, 0)
            dealer.lanes.play(&tile)
            if tile.broken:
                return False
            write_lanes(1, &t.predictions, row, part, t.copies, dealer.lanes.plays)
    return True


cdef void record_blocks(Dealer dealer, Records records, Span part, Py_ssize_t entry) noexcept nogil:
    """`entry` is that of copy 0."""
    cdef Py_ssize_t index, live, width = records.expert_width, at = entry * width
    cdef Block b
    if records.coef != NULL:
        write_coef(dealer, part, records.coef + entry * dealer.lanes.size)
    if records.windows == NULL and records.shares == NULL:
        return
    for index in range(part.first, part.stop):
        live = view(dealer, index, True, &b)
        if records.windows != NULL:
            write_windows(dealer.lanes, index, live, &b, records.windows + entry)
        if records.shares != NULL:
            write_experts(dealer.lanes, index, &b, width, records.born + at, records.shares + at)


cdef void write_coef(Dealer dealer, Span part, double* out) noexcept nogil:
    cdef Py_ssize_t index, size = dealer.lanes.size, whole = dealer.state.copies // LANES
    cdef Strided table = Strided(out, 0, size)
    cdef const vec* points
    cdef Block b
    for index in range(part.first, part.stop):
        if dealer.lanes.is_lone and index < whole and not dealer.state.forms[index].in_rows:
            points = dealer.state.data(index) + dealer.state.layout.point
            lanes_to_rows(size, points, out + index * LANES * size)
            continue
        dealer.lanes.find_coef(view(dealer, index, False, &b), &b)
        write_lanes(size, &table, 0, Span(index, index + 1), dealer.state.copies, dealer.lanes.coef)


cdef void write_windows(
    Lanes lanes, Py_ssize_t index, Py_ssize_t live, const Block* b, double* out
) noexcept nogil:
    cdef Strided table = Strided(out, 0, 1)
    cdef vec window = b.own[OWN_ROUNDS] + 1.0, total = splat(0.0)
    cdef Py_ssize_t e
    if not lanes.is_lone:
        for e in range(live):
            total += b.weights[e] * (window + 1.0 - b.born[e])
        window = total / b.own[OWN_TOTAL]
    write_lanes(1, &table, 0, Span(index, index + 1), lanes.state.copies, &window)


cdef void write_experts(
    Lanes lanes, Py_ssize_t index, const Block* b, Py_ssize_t width, int64_t* born, double* shares
) noexcept nogil:
    cdef Span copies = lanes.state.copies_in(Span(index, index + 1))
    cdef Py_ssize_t copy, e, lane
    cdef vec share
    for copy in range(copies.first, copies.stop):
        lane = copy % LANES
        for e in range(<Py_ssize_t>(<double*>(b.own + OWN_LIVE))[lane]):
            share = share_of(lanes, b, e)
            shares[copy * width + e] = (<double*>&share)[lane]
            born[copy * width + e] = 1 if lanes.is_lone else <int64_t>(<double*>(b.born + e))[lane]


cdef object covariances(Dealer dealer):
    cdef Py_ssize_t index, live, size = dealer.lanes.size, copies = dealer.state.copies
    triangles = np.empty((copies, triangle(size)))
    cdef Strided table = Strided(<double*>data_of(triangles), 0, triangle(size))
    cdef Buffer matrix = aligned_zeros(triangle(size) * LANES)
    cdef Block b
    for index in range(dealer.state.blocks):
        live = view(dealer, index, True, &b)
        lane_covariances(dealer.lanes, live, &b, <vec*>matrix.data)
        write_lanes(triangle(size), &table, 0, Span(index, index + 1), copies, <vec*>matrix.data)
    low, high = np.sort(np.indices((size, size)), axis=0)
    return triangles[:, high * (high + 1) // 2 + low]
