# Which copies play a row, and in which lanes.

# Gathered blocks should stay in the first-level cache until they are scattered.
cdef Py_ssize_t GATHERED_BYTES = 1 << 14


cdef struct Deal:
    # A task for the copies that are wanted, on one row.
    Task task
    const Ticks* ticks
    Py_ssize_t row
    const unsigned char* wanted  # by copy, or NULL for all
    Span listed  # the places in `notes.listed` of the copies that are yet to be gathered
    bint has_gains  # of the factors that are shared


@cython.final
cdef class CopyNotes:
    """Notes by copy, of which each thread uses those of its own copies."""

    cdef double* failures  # the round in which it failed during this call, or 0
    cdef bint* has_failures
    cdef int64_t* listed
    cdef unsigned char* gaps  # of its row, or REFUSED if it gets none
    cdef unsigned char* wanted

    def __init__(self, Store store, copies):
        self.failures, self.listed = store.doubles(copies), <int64_t*>store.doubles(copies + 1)
        self.gaps = <unsigned char*>store.doubles(copies // 8 + 1)
        self.wanted = <unsigned char*>store.doubles(copies // 8 + 1)


@cython.final
cdef class Dealer:
    """One thread's way of taking some blocks through a row."""

    cdef Lockstep state
    cdef Backlog backlog
    cdef CopyNotes notes
    cdef Clock clock
    cdef Lanes lanes
    cdef Buffer buffer
    cdef vec* gathered
    cdef Py_ssize_t block_size, most_gathered

    def __init__(self, Lanes lanes, Backlog backlog, CopyNotes notes):
        self.lanes, self.state, self.clock = lanes, lanes.state, lanes.clock
        self.backlog, self.notes = backlog, notes

    cdef inline int fit_layout(self) except -1 nogil:
        """This must come between the state's growing and any other call."""
        cdef Py_ssize_t size = self.state.layout.size
        cdef Py_ssize_t fitting = GATHERED_BYTES // (size * sizeof(vec))
        cdef Py_ssize_t blocks = min(max(fitting, 1), <Py_ssize_t>BLOCKS_PER_TILE)
        if size != self.block_size:
            with gil:
                self.buffer = aligned_zeros(blocks * size * LANES)
            self.gathered = <vec*>self.buffer.data
            self.block_size, self.most_gathered = size, blocks
        return 0

    cdef void tick(self, const Ticks* t, Py_ssize_t row, Span part) noexcept nogil:
        """Take these blocks through one row, and advance the clock if it has labels."""
        cdef const unsigned char* where = t.where
        if where != NULL:
            where += row * t.copies
        cdef Span copies = self.state.copies_in(part)
        cdef Py_ssize_t copy, count = copies.stop - copies.first, outputs = self.state.shape.outputs
        cdef Task task = STEP if t.y.data != NULL else FIND_VARIANCE if t.asks_variance else PREDICT
        cdef double weight
        if task == STEP:
            weight = cell(&t.weights, row, 0)[0]
            self.clock.take_row(weight if 0 <= weight <= LARGEST_INPUT else 1.0)
        if where != NULL and memchr(where + copies.first, 0, count) == NULL:
            where = NULL
        if where != NULL or t.has_gaps:
            fill(cell(&t.predictions, row, copies.first), count * outputs, NAN)
            if t.losses.data != NULL:
                fill(cell(&t.losses, row, copies.first), count, NAN)
        if t.has_gaps or self.notes.has_failures[0] or task == STEP and self.backlog.delay:
            self.sort_and_deal(task, t, row, part, where)
        else:
            self.deal(task, t, row, part, where)
        if self.notes.has_failures[0]:
            for copy in range(copies.first, copies.stop):
                if self.notes.failures[copy]:
                    write_nans(t, outputs, row, copy)
        if task == STEP:
            self.clock.advance()

    cdef void sort_and_deal(
        self, Task task, const Ticks* t, Py_ssize_t row, Span part, const unsigned char* where
    ) noexcept nogil:
        """Allow for gaps, failures and a delay, under which a copy may predict but not learn."""
        cdef Span copies = self.state.copies_in(part)
        cdef unsigned char* gaps = self.notes.gaps
        cdef unsigned char* wanted = self.notes.wanted
        cdef const double* failures = self.notes.failures
        cdef bint is_prompt = task == STEP and not self.backlog.delay
        cdef Py_ssize_t copy
        for copy in range(copies.first, copies.stop):
            if failures[copy] or where != NULL and not where[copy]:
                gaps[copy] = REFUSED
            else:
                gaps[copy] = gaps_in(t, &self.state.shape, row, copy) if t.has_gaps else COMPLETE
            wanted[copy] = gaps[copy] == NO_LABEL or gaps[copy] == COMPLETE and not is_prompt
        self.deal(PREDICT if task == STEP else task, t, row, part, wanted)
        if task != STEP:
            return
        for copy in range(copies.first, copies.stop):
            if is_prompt or gaps[copy] == REFUSED or failures[copy]:
                wanted[copy] = is_prompt and gaps[copy] == COMPLETE
            else:
                wanted[copy] = self.backlog.exchange(t, row, copy, gaps[copy] == COMPLETE)
        self.deal(STEP, t if is_prompt else &self.backlog.due, row, part, wanted)
        for copy in range(copies.first, copies.stop):
            if gaps[copy] != REFUSED and not failures[copy]:
                self.backlog.advance(copy, gaps[copy] == COMPLETE)
            if gaps[copy] == NO_LABEL and t.losses.data != NULL:
                cell(&t.losses, row, copy)[0] = NAN

    cdef void deal(
        self, Task task, const Ticks* t, Py_ssize_t row, Span part, const unsigned char* wanted
    ) noexcept nogil:
        cdef Deal deal
        deal.task, deal.ticks, deal.row, deal.wanted, deal.has_gains = task, t, row, wanted, False
        deal.listed = Span(part.first * LANES, part.first * LANES)
        cdef const Form* forms = self.state.forms
        cdef bint is_plain = wanted == NULL and not t.weights.per_copy
        cdef bint is_lone_ridge = self.lanes.is_lone and self.state.layout.noise
        cdef Py_ssize_t first, stop, most
        if task == STEP and self.lanes.descent is not None:
            self.lanes.descent.find_shared_rates(self.clock)
        while part.first < part.stop:
            if is_lone_ridge and task != FIND_VARIANCE and self.clock.factors == NULL:
                play_lone_ridges(self, &deal, &part)
                if part.first == part.stop:
                    break
            first, stop = part.first, part.first + 1
            if self.plays_in_place(&deal, first):
                most = min(first + BLOCKS_PER_TILE, part.stop)
                while stop < most and (
                    is_plain and not forms[stop].in_rows or self.plays_in_place(&deal, stop)
                ) and forms[stop].is_apart == forms[first].is_apart:
                    stop += 1
                self.play_in_place(&deal, Span(first, stop))
            else:
                self.enlist(&deal, first)
            part.first = stop
        while deal.listed.first < deal.listed.stop:
            self.play_gathered(&deal)
        if deal.has_gains:
            self.lanes.second_order.finish_shared_round(self.clock)

    cdef inline bint plays_in_place(self, const Deal* deal, Py_ssize_t index) noexcept nogil:
        """Return whether a block does, and if so give it the form for that."""
        cdef Span copies = self.state.copies_in(Span(index, index + 1))
        cdef const Form* form = self.state.forms + index
        cdef const Strided* weights = &deal.ticks.weights
        cdef Py_ssize_t copy
        if deal.wanted != NULL and not are_all_set(deal.wanted, copies):
            return False
        if deal.task != STEP:
            return not form.in_rows
        if form.in_rows:
            self.state.to_lanes(index, self.gathered)
        if weights.per_copy and not form.is_apart:
            for copy in range(copies.first, copies.stop):
                if cell(weights, deal.row, copy)[0] != self.clock.weight:
                    self.state.leave_clock(index, self.clock)
        return True

    cdef inline void enlist(self, Deal* deal, Py_ssize_t index) noexcept nogil:
        """List a block's wanted copies, to be gathered."""
        cdef Span copies = self.state.copies_in(Span(index, index + 1))
        cdef Py_ssize_t copy, stop = deal.listed.stop
        cdef int64_t* listed = self.notes.listed
        cdef const unsigned char* wanted = deal.wanted
        for copy in range(copies.first, copies.stop):  # A branch here would be mispredicted.
            listed[stop] = copy
            stop += wanted == NULL or wanted[copy] != 0
        fetch_next_row(&deal.ticks.x, deal.row, copies.first)
        fetch_next_row(&deal.ticks.y, deal.row, copies.first)
        cdef const Form* form = self.state.forms + index
        if not (form.in_rows and form.is_apart):
            self.allow_for_mask(deal, index, stop > deal.listed.stop)
            if stop > deal.listed.stop:
                self.state.to_rows(index, self.clock, self.gathered)
        deal.listed.stop = stop

    cdef inline void allow_for_mask(
        self, const Deal* deal, Py_ssize_t index, bint has_rows
    ) noexcept nogil:
        """Have a block with unwanted copies leave the clock, unless both stand still."""
        if deal.task == STEP and (self.clock.weight >= 0 or has_rows):
            self.state.leave_clock(index, self.clock)

    cdef void play_in_place(self, Deal* deal, Span part) noexcept nogil:
        cdef const Ticks* t = deal.ticks
        cdef Shape shape = self.state.shape
        cdef Py_ssize_t k, copy, row = deal.row, stride = self.lanes.row_size
        cdef vec* rows = self.lanes.rows
        cdef Span copies
        cdef Block first
        cdef Tile tile = Tile(
            deal.task, self.state.data(part.first), part.stop - part.first, t.y.data != NULL,
            self.state.forms[part.first].is_apart, 0,
        )
        if shape.inputs:
            read_lanes(shape.inputs, &t.x, row, part, t.copies, rows, stride)
        if tile.has_labels:
            read_lanes(shape.observed, &t.y, row, part, t.copies, rows + shape.inputs, stride)
            read_lanes(1, &t.weights, row, part, t.copies, rows + stride - 1, stride)
        cdef bint shares = self.clock.factors != NULL and not tile.is_apart
        if shares and deal.task == STEP and not deal.has_gains:
            first = self.lanes.block(&tile, 0)
            self.lanes.second_order.find_gains(self.clock, self.state.fades, &first, rows)
            deal.has_gains = True
        self.lanes.play(&tile)
        if t.predictions.data != NULL:
            write_lanes(shape.outputs, &t.predictions, row, part, t.copies, self.lanes.plays)
        if t.losses.data != NULL:
            write_lanes(1, &t.losses, row, part, t.copies, self.lanes.play_losses)
        for k in range(tile.count if tile.broken else 0):
            if tile.broken >> k & 1:
                self.state.leave_clock(part.first + k, self.clock)
                self.state.to_rows(part.first + k, self.clock, self.gathered)
                copies = self.state.copies_in(Span(part.first + k, part.first + k + 1))
                for copy in range(copies.first, copies.stop):
                    self.notes.listed[deal.listed.stop] = copy
                    deal.listed.stop += self.survives(copy, k, copy % LANES)

    cdef void play_gathered(self, Deal* deal) noexcept nogil:
        """Play the first of the listed copies. The last of them also fills the lanes left over."""
        cdef int64_t copies[BLOCKS_PER_TILE * LANES]
        cdef double* rows[BLOCKS_PER_TILE * LANES]
        cdef const vec* plays
        cdef Span spans[BLOCKS_PER_TILE][MOST_TABLES + 1]
        cdef Py_ssize_t span_counts[BLOCKS_PER_TILE]
        cdef const Ticks* t = deal.ticks
        cdef Py_ssize_t j, k, outputs = self.state.shape.outputs
        cdef Py_ssize_t listed = deal.listed.stop - deal.listed.first
        cdef Py_ssize_t count = min(listed, self.most_gathered * LANES), blocks = blocks_for(count)
        cdef Tile tile = Tile(deal.task, self.gathered, blocks, t.y.data != NULL, True, 0)
        for j in range(tile.count * LANES):
            copies[j] = self.notes.listed[deal.listed.first + min(j, count - 1)]
            rows[j] = self.state.row(copies[j])
        deal.listed.first += count
        for k in range(tile.count):
            span_counts[k] = self.state.find_spans(rows + k * LANES, deal.task != PREDICT, spans[k])
            for j in range(span_counts[k]):
                gather_quads(
                    rows + k * LANES, spans[k][j].first, spans[k][j].stop,
                    self.gathered + k * self.block_size,
                )
            self.gather_row(deal, copies + k * LANES, self.lanes.rows + k * self.lanes.row_size)
        self.lanes.play(&tile)
        for k in range(tile.count):
            if tile.broken >> k & 1:
                for j in range(k * LANES, min((k + 1) * LANES, count)):
                    if self.survives(copies[j], k, j % LANES):
                        deal.listed.first -= 1
                        self.notes.listed[deal.listed.first] = copies[j]
                continue
            for j in range(span_counts[k] if deal.task == STEP else 0):
                scatter_quads(
                    self.gathered + k * self.block_size, max(spans[k][j].first, <Py_ssize_t>QUAD),
                    spans[k][j].stop, rows + k * LANES,
                )
            plays = self.lanes.plays + k * outputs
            scatter_cells(outputs, plays, &t.predictions, deal.row, copies + k * LANES)
            scatter_cells(1, self.lanes.play_losses + k, &t.losses, deal.row, copies + k * LANES)

    cdef inline void gather_row(
        self, const Deal* deal, const int64_t* copies, vec* out
    ) noexcept nogil:
        cdef const Ticks* t = deal.ticks
        cdef Shape shape = self.state.shape
        gather_cells(shape.inputs, &t.x, deal.row, copies, out)
        if t.y.data != NULL:
            gather_cells(shape.observed, &t.y, deal.row, copies, out + shape.inputs)
            gather_cells(1, &t.weights, deal.row, copies, out + self.lanes.row_size - 1)

    cdef bint survives(self, Py_ssize_t copy, Py_ssize_t k, Py_ssize_t lane) noexcept nogil:
        """Note whether a copy of a broken block has failed. If not, it must be played again."""
        self.notes.failures[copy] = (<double*>(self.lanes.failures + k))[lane]
        self.notes.has_failures[0] = True
        return self.notes.failures[copy] == 0

    # Shared factors

    cdef void share_if_alike(self, Span part) noexcept nogil:
        """Ridge's factors follow from x and the weights. Hold them once, if these blocks agree."""
        cdef Block b, first = block_at(&self.state.layout, self.state.data(part.first))
        cdef Py_ssize_t index, width = triangle(self.lanes.size)
        for index in range(part.first, part.stop):
            if self.state.forms[index].is_apart:
                return
            self.state.to_lanes(index, self.gathered)
            b = block_at(&self.state.layout, self.state.data(index))
            if not (
                are_alike(2, first.own + OWN_PRIOR, b.own + OWN_PRIOR)  # and OWN_FORGET
                and are_alike(self.clock.live * width, first.factors, b.factors)
            ):
                return
        if self.backlog.have_same_features(self.state.copies_in(part)):
            self.lanes.second_order.share(self.clock, &first)

    cdef void stop_sharing(self, Span part) noexcept nogil:
        cdef Py_ssize_t index
        if self.clock.factors != NULL:
            for index in range(part.first, part.stop):
                self.state.spell_out(index, self.clock)
            self.clock.factors = NULL


cdef inline Gaps gaps_in(
    const Ticks* t, const Shape* shape, Py_ssize_t row, Py_ssize_t copy
) noexcept nogil:
    """The row has been checked, so a number that is out of range is NaN."""
    if not all_in_range(cell(&t.x, row, copy), shape.inputs):
        return NO_FEATURES
    if t.y.data == NULL or all_in_range(cell(&t.y, row, copy), shape.observed):
        return COMPLETE
    return NO_LABEL


cdef inline bint are_all_set(const unsigned char* flags, Span copies) noexcept nogil:
    cdef int64_t ones = 0x0101010101010101
    if copies.stop - copies.first == LANES:  # A constant size makes this one comparison.
        return memcmp(flags + copies.first, &ones, LANES) == 0
    return memcmp(flags + copies.first, &ones, copies.stop - copies.first) == 0
