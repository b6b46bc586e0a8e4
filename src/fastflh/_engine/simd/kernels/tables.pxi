# A store's memory as vectors, with one expert in each lane.

cdef inline Py_ssize_t blocks_for(Py_ssize_t experts) noexcept nogil:
    return <size_t>(experts + LANES - 1) // LANES


cdef inline double* lane_at(vec* data, Py_ssize_t width, size_t slot) noexcept nogil:
    """Return the first of a slot's numbers. Its others follow at steps of LANES."""
    return <double*>(data + slot // LANES * width) + slot % LANES


cdef inline void put_lane(
    vec* data, Py_ssize_t width, size_t slot, const double* values
) noexcept nogil:
    cdef vec* block = data + slot // LANES * width
    cdef Py_ssize_t j
    for j in range(width):
        block[j] = with_lane(block[j], slot % LANES, values[j])


@cython.final
@cython.no_gc
cdef class ExpertTable(Table):
    cdef vec* data

    cdef void move_to(self, Buffer buffer) noexcept:
        self.buffer, self.data = buffer, <vec*>buffer.data

    cdef inline vec* block(self, Py_ssize_t index) noexcept nogil:
        return self.data + index * self.width

    cdef inline double* at(self, Py_ssize_t slot) noexcept nogil:
        return lane_at(self.data, self.width, slot)

    cdef inline double get(self, Py_ssize_t slot) noexcept nogil:
        """Return a slot's number in a table of width 1."""
        return (<double*>self.data)[slot]

    cdef inline void put(self, size_t slot, const double* values) noexcept nogil:
        put_lane(self.data, self.width, slot, values)

    cdef inline void fill(self, size_t slot, double value) noexcept nogil:
        cdef vec* block = self.block(slot // LANES)
        cdef Py_ssize_t j
        for j in range(self.width):
            block[j] = with_lane(block[j], slot % LANES, value)

    cdef inline void set(self, size_t slot, double value) noexcept nogil:
        """Do `fill` in a table of width 1."""
        self.data[slot // LANES] = with_lane(self.data[slot // LANES], slot % LANES, value)

    cdef inline void set_quietly(self, size_t slot, double value) noexcept nogil:
        """Do `set` in fewer instructions, where no block is read again soon enough to stall."""
        (<double*>self.data)[slot] = value


cdef ExpertTable new_table(Store store, str name, width, double idle=0.0):
    cdef ExpertTable table = ExpertTable.__new__(ExpertTable)
    table.lanes, table.idle = LANES, idle
    store.add(table, name, width)
    return table


cdef vec* new_vectors(Store store, count) except NULL:
    return <vec*>store.doubles(count * LANES)


cdef vec* new_splats(Store store, str name, count) except NULL:
    """Return vectors that are state, and hold the same number in each of their lanes."""
    cdef vec* vectors = new_vectors(store, count)
    store.keep(name, <double*>vectors, count, LANES)
    return vectors


@cython.final
cdef class Setting:
    """A learner's constant: one for all experts, or a sequence with one per slot."""

    cdef vec* data
    cdef bint is_by_slot

    def __init__(self, Store store, value):
        self.is_by_slot = type(value) is not float and np.size(value) > 1
        count = blocks_for(len(value) if self.is_by_slot else 1) * LANES
        numbers = np.resize(value, count) if self.is_by_slot else value
        self.data = <vec*>store.doubles(count, numbers)

    cdef inline vec block(self, Py_ssize_t index) noexcept nogil:
        return self.data[index if self.is_by_slot else 0]
