# The rows that copies in lanes pass over, or hold back for a delay.

@cython.final
cdef class Backlog:
    """Each copy has a ring of its own, since a delay counts its own rows.

    The ring has one place more than the delay, so writing a row to it changes no state.
    """

    cdef Shape shape
    cdef Py_ssize_t copies, delay, row_size
    cdef double* skipped  # by copy: how many rows, if there is no delay
    cdef double* waiting  # x, y and the weight, by place and copy
    cdef int64_t* oldest  # by copy: the place that is due next
    cdef Ticks due

    def __init__(self, Store store, Shape shape, copies, delay):
        self.shape, self.copies, self.delay = shape, copies, delay
        self.row_size = shape.inputs + shape.observed + 1
        if not delay:
            self.skipped = store.doubles(copies)
            return
        store.check(8 * (delay + 2) * self.row_size * copies, f"a bank of {copies:,} copies")
        self.waiting = store.doubles((delay + 1) * copies * self.row_size)
        self.oldest, self.due.copies = <int64_t*>store.doubles(copies), copies
        self.due.x = Strided(store.doubles(copies * shape.inputs), 0, shape.inputs)
        self.due.y = Strided(store.doubles(copies * shape.observed), 0, shape.observed)
        self.due.weights = Strided(store.doubles(copies), 0, 1)

    cdef inline double* at(self, Py_ssize_t place, Py_ssize_t copy) noexcept nogil:
        return self.waiting + (place * self.copies + copy) * self.row_size

    cdef inline bint exchange(
        self, const Ticks* t, Py_ssize_t row, Py_ssize_t copy, bint is_complete
    ) noexcept nogil:
        """Write a copy's row to its ring, and its oldest to `due`. Return whether that teaches."""
        cdef Py_ssize_t inputs = self.shape.inputs, observed = self.shape.observed
        cdef double* newest = self.at(place_before(self.oldest[copy], self.delay), copy)
        cdef const double* oldest = self.at(self.oldest[copy], copy)
        if is_complete:
            copy_few(inputs, cell(&t.x, row, copy), newest)
            copy_few(observed, cell(&t.y, row, copy), newest + inputs)
            newest[inputs + observed] = cell(&t.weights, row, copy)[0]
        else:
            self.blank(newest)
        copy_few(inputs, oldest, self.due.x.data + copy * inputs)
        copy_few(observed, oldest + inputs, self.due.y.data + copy * observed)
        self.due.weights.data[copy] = oldest[inputs + observed]
        return oldest[inputs + observed] >= 0

    cdef inline void advance(self, Py_ssize_t copy, bint is_complete) noexcept nogil:
        if self.delay:
            self.oldest[copy] = place_after(self.oldest[copy], self.delay)
        else:
            self.skipped[copy] += not is_complete

    cdef inline void blank(self, double* row) noexcept nogil:
        fill(row, self.row_size - 1, 0.0)
        row[self.row_size - 1] = NOT_LEARNED

    cdef void reset(self, Py_ssize_t copy) noexcept nogil:
        cdef Py_ssize_t place
        if not self.delay:
            self.skipped[copy] = 0.0
            return
        for place in range(self.delay + 1):
            self.blank(self.at(place, copy))

    cdef bint have_same_features(self, Span copies) noexcept nogil:
        cdef Py_ssize_t copy, k, places = self.delay + 1
        for copy in range(copies.first, copies.stop):
            for k in range(self.delay):
                if memcmp(
                    self.at((self.oldest[copy] + k) % places, copy),
                    self.at((self.oldest[copies.first] + k) % places, copies.first),
                    self.shape.inputs * sizeof(double),
                ):
                    return False
        return True

    cdef tuple rings(self, places):
        """Return a view of all rings, and the index of these copies' rows in it, oldest first."""
        rings = borrowed_array(self.waiting, (self.delay + 1) * self.copies * self.row_size)
        oldest = borrowed_array(self.oldest, self.copies).view(np.int64)[places, None]
        index = (oldest + np.arange(self.delay)) % (self.delay + 1), places[:, None]
        return rings.reshape(self.delay + 1, self.copies, -1), index

    cdef dict dump(self, places):
        if self.delay:
            rings, index = self.rings(places)
            return {"waiting": rings[index]}
        skipped = borrowed_array(self.skipped, self.copies)[places, None, None]
        return {"skipped": skipped} if skipped.any() else {}

    cdef int load(self, places, dict state) except -1:
        if self.delay:
            rings, index = self.rings(places)
            rings[index] = state["waiting"]
        else:
            borrowed_array(self.skipped, self.copies)[places] = np.ravel(state.get("skipped", 0))
        return 0
