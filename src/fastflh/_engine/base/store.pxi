# A model's memory. Every part takes its buffers from one Store, which grows them together, holds
# them under the memory limit, and exports the named ones as the model's state.

cdef enum:
    ALIGNMENT = 64
    OBJECT_BYTES = 300  # roughly, for an array or an entry

# The bytes that a model may take while it is built from a file, which chooses its own limit.
loading_allowance = contextvars.ContextVar("loading_allowance", default=INFINITY)


cdef cnp.ndarray aligned_zeros(Py_ssize_t count):
    cdef cnp.ndarray padded = np.zeros(count + ALIGNMENT // sizeof(double))
    cdef uintptr_t gap = -<uintptr_t>cnp.PyArray_DATA(padded) % ALIGNMENT
    return padded[gap // sizeof(double):][:count]


cdef str readable_size(size):
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size = min(size, 10 ** 300) / 1024
    return f"{size:.3g} EiB"


cdef inline Py_ssize_t blocks_for(Py_ssize_t experts) noexcept nogil:
    return <size_t>(experts + LANES - 1) // LANES


cdef inline double* lane_at(vec* data, Py_ssize_t width, size_t slot) noexcept nogil:
    """Return the first of a slot's numbers. Its others follow at steps of LANES."""
    return <double*>(data + slot // LANES * width) + slot % LANES


cdef class Entry:
    """A named piece of state, exchanged in a form that does not depend on the lane count."""

    cdef object dump(self, Py_ssize_t live):
        raise NotImplementedError

    cdef int load(self, array, Py_ssize_t live) except -1:
        """Take a float64 array of finite numbers, or raise ValueError if it does not fit."""
        raise NotImplementedError


cdef int require_shape(array, tuple shape) except -1:
    if array.shape != shape:
        raise ValueError(f"its shape is {array.shape}, not {shape}")
    return 0


@cython.final
cdef class ExpertTable(Entry):
    """`width` numbers for each expert. A block of LANES experts is `width` vectors in a row."""

    cdef vec* data
    cdef Py_ssize_t width
    cdef double idle
    cdef object array  # indexed by block, number and lane

    cdef inline vec* block(self, Py_ssize_t index) noexcept nogil:
        return self.data + index * self.width

    cdef inline double* at(self, Py_ssize_t slot) noexcept nogil:
        return lane_at(self.data, self.width, slot)

    cdef inline void put(self, size_t slot, const double* values) noexcept nogil:
        cdef vec* block = self.block(slot // LANES)
        cdef Py_ssize_t j
        for j in range(self.width):
            block[j] = with_lane(block[j], slot % LANES, values[j])

    cdef inline void fill(self, size_t slot, double value) noexcept nogil:
        cdef vec* block = self.block(slot // LANES)
        cdef Py_ssize_t j
        for j in range(self.width):
            block[j] = with_lane(block[j], slot % LANES, value)

    cdef inline void set(self, size_t slot, double value) noexcept nogil:
        """Do `fill` in a table of width 1."""
        self.data[slot // LANES] = with_lane(self.data[slot // LANES], slot % LANES, value)

    cdef object grown(self, Py_ssize_t blocks):
        array = aligned_zeros(blocks * self.width * LANES).reshape(blocks, self.width, LANES)
        if self.idle != 0:
            array.fill(self.idle)
        if self.array is not None:
            array[:len(self.array)] = self.array
        return array

    cdef object dump(self, Py_ssize_t live):
        block, lane = np.divmod(np.arange(live), LANES)
        return self.array[block, :, lane]

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (live, self.width))
        block, lane = np.divmod(np.arange(live), LANES)
        self.array[block, :, lane] = array
        return 0


@cython.final
cdef class Shared(Entry):
    """Numbers that belong to no one expert. Each is held in this many lanes."""

    cdef double* numbers
    cdef cnp.npy_intp shape[2]  # the count, and the lanes

    cdef object view(self):
        return cnp.PyArray_SimpleNewFromData(2, self.shape, cnp.NPY_DOUBLE, self.numbers)

    cdef object dump(self, Py_ssize_t live):
        return self.view()[:, 0].copy()

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (self.shape[0],))
        self.view()[:] = array[:, None]
        return 0


@cython.final
cdef class Store:
    cdef readonly object limit, used  # bytes, as Python integers, which cannot overflow
    cdef readonly Py_ssize_t capacity  # experts
    cdef object block_bytes
    cdef list tables, buffers
    cdef dict entries
    cdef public str alternative  # what a user whose model does not fit could use
    cdef object __weakref__

    def __init__(self, limit, alternative):
        self.limit, self.alternative = limit, alternative
        self.used = self.block_bytes = 0
        self.tables, self.buffers, self.entries = [], [], {}

    cpdef int check(self, extra, str subject="this model", str alternative=None) except -1:
        """Refuse to use `extra` more bytes if they would pass the limit."""
        if loading_allowance.get() < min(self.used + extra, self.limit):
            raise ValueError(
                f"its settings need {readable_size(self.used + extra)}, far more than its size "
                "explains; if you trust the file, pass memory_limit="
            )
        if self.used + extra > self.limit:
            raise MemoryError(
                f"{subject} would need {readable_size(self.used + extra)}, above the memory_limit "
                f"of {readable_size(self.limit)}: use {alternative or self.alternative}, "
                "or raise memory_limit"
            )
        return 0

    cdef ExpertTable table(self, str name, width, double idle=0.0):
        """Return a table, which is state if it has a name. Its data moves when the store grows."""
        self.check(self.block_bytes + width * sizeof(vec))
        cdef ExpertTable table = ExpertTable()
        table.width, table.idle = width, idle
        self.block_bytes += width * sizeof(vec)
        self.tables.append(table)
        if name is not None:
            self.entries[name] = table
        return table

    cdef cnp.ndarray array(self, count):
        self.check(count * sizeof(double))
        self.buffers.append(aligned_zeros(count))
        self.used += count * sizeof(double)
        return self.buffers[len(self.buffers) - 1]

    cdef double* doubles(self, count, initial=None) except NULL:
        """Return numbers that never move, and are not state unless `keep` names them."""
        cdef cnp.ndarray array = self.array(count)
        if initial is not None:
            array[:] = initial
        return <double*>cnp.PyArray_DATA(array)

    cdef vec* vectors(self, count) except NULL:
        return <vec*>self.doubles(count * LANES)

    cdef int keep(
        self, str name, double* numbers, Py_ssize_t count=1, Py_ssize_t lanes=1
    ) except -1:
        """Make numbers at a fixed address, such as a part's own field, a piece of the state."""
        cdef Shared entry = Shared()
        entry.numbers, entry.shape[0], entry.shape[1] = numbers, count, lanes
        self.entries[sys.intern(name)] = entry
        return 0

    cdef vec* splatted(self, str name, count) except NULL:
        """Return vectors that are state, and hold the same number in each of their lanes."""
        cdef vec* vectors = self.vectors(count)
        self.keep(name, <double*>vectors, count, LANES)
        return vectors

    cdef object footprint(self):
        """Return the bytes used, with those of the objects that hold them, for a small model."""
        return self.used + OBJECT_BYTES * (len(self.buffers) + len(self.tables) + len(self.entries))

    cdef int grow(self, experts) except -1:
        """Make room for at least this many experts, or change nothing."""
        held = blocks_for(self.capacity)
        needed = (experts + LANES - 1) // LANES
        self.check((needed - held) * self.block_bytes, f"a model with {experts:,} experts")
        # An eighth to spare keeps the cost of FLH's copying in proportion to its rounds.
        affordable = held + (self.limit - self.used) // self.block_bytes
        blocks = max(needed, min(held + held // 8, affordable))
        cdef ExpertTable table
        cdef list arrays = []
        for table in self.tables:
            arrays.append(table.grown(blocks))
        for table, array in zip(self.tables, arrays):
            table.array, table.data = array, <vec*>cnp.PyArray_DATA(array)
        self.used += (blocks - held) * self.block_bytes
        self.capacity = blocks * LANES
        return 0

    cdef dict dump(self, Py_ssize_t live):
        return {name: (<Entry>entry).dump(live) for name, entry in self.entries.items()}

    cdef int load(self, dict state, Py_ssize_t live) except -1:
        if state.keys() != self.entries.keys():
            odd = ", ".join(sorted(state.keys() ^ self.entries.keys()))
            raise ValueError(f"the state is another model's: they differ in {odd}")
        for name, entry in self.entries.items():
            try:
                if not np.isfinite(state[name]).all():
                    raise ValueError("it is not finite")
                (<Entry>entry).load(state[name], live)
            except ValueError as error:
                raise ValueError(f"the state's {name} is invalid: {error}") from None
        return 0


@cython.final
cdef class Setting:
    """A learner's constant: one for all experts, or a sequence with one per slot."""

    cdef vec* data
    cdef Py_ssize_t stride

    def __init__(self, Store store, value):
        values = np.atleast_1d(value)
        cdef Py_ssize_t blocks = blocks_for(len(values))
        self.data = <vec*>store.doubles(blocks * LANES, np.resize(values, blocks * LANES))
        self.stride = blocks > 1

    cdef inline vec block(self, Py_ssize_t index) noexcept nogil:
        return self.data[index * self.stride]
