# A model's memory. Every part takes its buffers from one Store, which grows them together, holds
# them under the memory limit, and exports the named ones as the model's state.

cdef enum:
    ALIGNMENT = 64
    OBJECT_BYTES = 300  # roughly, for an array or an entry

# The bytes that a model may take while it is built from a file, which chooses its own limit.
loading_allowance = contextvars.ContextVar("loading_allowance", default=INFINITY)


@cython.final
@cython.no_gc
cdef class Buffer:
    """Aligned zeros. A model has dozens, and a numpy array would take ten times as long to make."""

    cdef void* allocation
    cdef double* data

    def __dealloc__(self):
        PyMem_RawFree(self.allocation)


cdef Buffer aligned_zeros(Py_ssize_t count):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.allocation = PyMem_RawCalloc(count + ALIGNMENT // sizeof(double), sizeof(double))
    if buffer.allocation == NULL:
        raise MemoryError(f"the system has no room for {readable_size(8 * <object>count)}")
    buffer.data = <double*>(<char*>buffer.allocation + -<uintptr_t>buffer.allocation % ALIGNMENT)
    return buffer


cdef object borrowed_array(const void* data, cnp.npy_intp count):
    """Return an array over numbers that must outlive it."""
    return cnp.PyArray_SimpleNewFromData(1, &count, cnp.NPY_DOUBLE, <void*>data)


cdef inline double as_amount(count) except? -1:
    """Return a count of any size as a double, which two can multiply without overflow."""
    cdef int overflows
    cdef double amount = PyLong_AsLongLongAndOverflow(count, &overflows)
    return min(count, 1e150) if overflows else amount


cdef str readable_size(double size):
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} EiB"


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
@cython.no_gc
cdef class ExpertTable(Entry):
    """`width` numbers for each expert. A block of LANES experts is `width` vectors in a row."""

    cdef vec* data
    cdef Py_ssize_t width
    cdef double idle
    cdef Buffer buffer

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

    cdef Buffer grown(self, Py_ssize_t held, Py_ssize_t blocks):
        cdef Py_ssize_t j, size = self.width * LANES
        cdef Buffer buffer = aligned_zeros(blocks * size)
        if held:
            memcpy(buffer.data, self.data, held * size * sizeof(double))
        if self.idle != 0:
            for j in range(held * size, blocks * size):
                buffer.data[j] = self.idle
        return buffer

    cdef object dump(self, Py_ssize_t live):
        return gather(self.data, self.width, 0, live)

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (live, self.width))
        return scatter(np.ascontiguousarray(array, np.float64), self.data)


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
    cdef readonly double limit, used  # bytes, in a type that cannot overflow
    cdef readonly Py_ssize_t capacity  # experts
    cdef double block_bytes
    cdef list tables, buffers
    cdef dict entries
    cdef public str alternative  # what a user whose model does not fit could use
    cdef object __weakref__

    def __init__(self, limit, alternative):
        self.limit, self.alternative = min(limit, 1e100), alternative
        self.tables, self.buffers, self.entries = [], [], {}

    cpdef int check(self, extra, str subject="this model", str alternative=None) except -1:
        """Refuse to use `extra` more bytes if they would pass the limit."""
        return self.check_bytes(as_amount(extra), subject, alternative)

    cdef inline bint allows(self, double extra) except -1:
        return self.used + extra <= min(self.limit, <double>get_value(loading_allowance))

    cdef int check_bytes(
        self, double extra, str subject="this model", str alternative=None
    ) except -1:
        if self.allows(extra):
            return 0
        needed = readable_size(self.used + extra)
        if loading_allowance.get() < self.limit:
            raise ValueError(
                f"its settings need {needed}, far more than its size explains; "
                "if you trust the file, pass memory_limit="
            )
        raise MemoryError(
            f"{subject} would need {needed}, above the memory_limit of "
            f"{readable_size(self.limit)}: use {alternative or self.alternative}, "
            "or raise memory_limit"
        )

    cdef ExpertTable table(self, str name, width, double idle=0.0):
        """Return a table, which is state if it has a name. Its data moves when the store grows."""
        self.check_bytes(self.block_bytes + as_amount(width) * sizeof(vec))
        cdef ExpertTable table = ExpertTable.__new__(ExpertTable)
        table.width, table.idle = width, idle
        self.block_bytes += table.width * sizeof(vec)
        self.tables.append(table)
        if name is not None:
            self.entries[name] = table
        return table

    cdef double* doubles(self, count, initial=None) except NULL:
        """Return numbers that never move, and are not state unless `keep` names them."""
        self.check_bytes(as_amount(count) * sizeof(double))
        cdef Buffer buffer = aligned_zeros(count)
        cdef Py_ssize_t j
        self.buffers.append(buffer)
        self.used += <Py_ssize_t>count * sizeof(double)
        if type(initial) is float:
            for j in range(<Py_ssize_t>count):
                buffer.data[j] = initial
        elif initial is not None:
            borrowed_array(buffer.data, count)[:] = initial
        return buffer.data

    cdef vec* vectors(self, count) except NULL:
        return <vec*>self.doubles(count * LANES)

    cdef int keep(
        self, str name, double* numbers, Py_ssize_t count=1, Py_ssize_t lanes=1
    ) except -1:
        """Make numbers at a fixed address, such as a part's own field, a piece of the state."""
        cdef Shared entry = Shared.__new__(Shared)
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
        objects = len(self.buffers) + len(self.tables) + len(self.entries)
        return int(self.used) + OBJECT_BYTES * objects

    cdef double bytes_to_hold(self, experts) except? -1:
        return (ceil(as_amount(experts) / LANES) - blocks_for(self.capacity)) * self.block_bytes

    cdef double bytes_to_grow(self, experts) except? -1:
        """Return the most that `grow` would add, with its room to spare."""
        if experts <= self.capacity:
            return 0.0
        return self.bytes_to_hold(max(experts, self.capacity + self.capacity // 8))

    cdef bint can_hold(self, experts) except -1:
        return self.allows(self.bytes_to_hold(experts))

    cdef int check_experts(self, experts, ExpertTable without=None) except -1:
        cdef double extra = self.bytes_to_hold(experts)
        if without is not None:
            extra -= ceil(as_amount(experts) / LANES) * without.width * sizeof(vec)
        if not self.allows(extra):
            self.check_bytes(extra, f"a model with {experts:,} experts")
        return 0

    cdef Py_ssize_t bytes_of(self, ExpertTable table) noexcept:
        return blocks_for(self.capacity) * table.width * sizeof(vec)

    cdef int release(self, ExpertTable table) except -1:
        """Give up a table that is no part of the state."""
        self.tables.remove(table)
        self.block_bytes -= table.width * sizeof(vec)
        self.used -= self.bytes_of(table)
        return 0

    cdef int grow(self, experts) except -1:
        """Make room for at least this many experts, or change nothing."""
        self.check_experts(experts)
        cdef Py_ssize_t held = blocks_for(self.capacity)
        # An eighth to spare keeps the cost of FLH's copying in proportion to its rounds.
        cdef double spare = min(held / 8.0, (self.limit - self.used) / self.block_bytes)
        cdef Py_ssize_t blocks = max(blocks_for(experts), held + <Py_ssize_t>spare)
        cdef ExpertTable table
        cdef list buffers = []
        for table in self.tables:
            buffers.append(table.grown(held, blocks))
        for table in reversed(self.tables):
            table.buffer = buffers.pop()
            table.data = <vec*>table.buffer.data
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
                (<Entry>entry).load(state[name], live)
            except ValueError as error:
                raise ValueError(f"the state's {name} is invalid: {error}") from None
        return 0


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
