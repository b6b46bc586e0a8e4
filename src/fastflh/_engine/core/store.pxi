# A model's memory. Every part takes its buffers from one Store, which grows them together, holds
# them under the memory limit, and exports the named ones as the model's state.

cdef enum:
    OBJECT_BYTES = 300  # roughly, for an array or an entry

# The bytes that a model may take while it is built from a file, which chooses its own limit.
loading_allowance = contextvars.ContextVar("loading_allowance", default=INFINITY)


@cython.final
@cython.no_gc
cdef class Buffer:
    """Aligned zeros. A model has dozens, and a numpy array would take ten times as long to make."""

    def __dealloc__(self):
        PyMem_RawFree(self.allocation)


cdef Buffer aligned_zeros(Py_ssize_t count):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.allocation = PyMem_RawCalloc(count + ALIGNMENT // sizeof(double), sizeof(double))
    if buffer.allocation == NULL:
        raise MemoryError(f"the system has no room for {readable_size(8 * <object>count)}")
    buffer.data = <double*>(<char*>buffer.allocation + -<uintptr_t>buffer.allocation % ALIGNMENT)
    return buffer


cdef double as_amount(count) except? -1:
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


cdef object popped_table(dict state, str name, rows, width):
    """Take a table out of a state. If `rows` or `width` is None, any will do."""
    array = state.pop(name, np.empty(0))
    shape = array.shape if array.ndim == 2 else (0, 0)
    if shape[1] == 0 or rows not in (None, shape[0]) or width not in (None, shape[1]):
        raise ValueError(f"the state's {name} is invalid: its shape is {array.shape}")
    return array


@cython.no_gc
cdef class Table(Entry):
    """`width` numbers for each expert. A block of `lanes` experts is `width` vectors in a row."""

    cdef void move_to(self, Buffer buffer) noexcept:
        self.buffer = buffer

    cdef object dump(self, Py_ssize_t live):
        return gather(self.buffer.data, self.width, self.lanes, Span(0, live))

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (live, self.width))
        return scatter(array, self.buffer.data, self.lanes)


cdef inline Py_ssize_t block_bytes_of(Table table) noexcept:
    return table.width * table.lanes * sizeof(double)


cdef Buffer grown(Table table, Py_ssize_t held, Py_ssize_t blocks):
    cdef Py_ssize_t j, size = table.width * table.lanes
    cdef Buffer buffer = aligned_zeros(blocks * size)
    if held:
        memcpy(buffer.data, table.buffer.data, held * size * sizeof(double))
    if table.idle != 0:
        for j in range(held * size, blocks * size):
            buffer.data[j] = table.idle
    return buffer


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
    def __init__(self, limit, alternative):
        self.limit, self.alternative = min(limit, 1e100), alternative
        self.tables, self.buffers, self.entries, self.lanes = [], [], {}, 1

    def check(self, extra, str subject="this model", str alternative=None):
        """Refuse to use `extra` more bytes if they would pass the limit."""
        if not self.allows(as_amount(extra)):
            raise refusal(self, as_amount(extra), subject, alternative)

    cdef bint allows(self, double extra) except -1:
        return self.used + extra <= min(self.limit, <double>get_value(loading_allowance))

    cdef int add(self, Table table, str name, width) except -1:
        """Take in a table, which is state if it has a name. Its data moves when the store grows."""
        cdef double size = self.block_bytes + as_amount(width) * table.lanes * sizeof(double)
        if not self.allows(size):
            raise refusal(self, size)
        table.width, self.lanes, self.block_bytes = width, table.lanes, size
        self.tables.append(table)
        if name is not None:
            self.entries[name] = table
        return 0

    cdef double* doubles(self, count, initial=None) except NULL:
        """Return numbers that never move, and are not state unless `keep` names them."""
        if not self.allows(as_amount(count) * sizeof(double)):
            raise refusal(self, as_amount(count) * sizeof(double))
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

    cdef int keep(
        self, str name, double* numbers, Py_ssize_t count=1, Py_ssize_t lanes=1
    ) except -1:
        """Make numbers at a fixed address, such as a part's own field, a piece of the state."""
        cdef Shared entry = Shared.__new__(Shared)
        entry.numbers, entry.shape[0], entry.shape[1] = numbers, count, lanes
        self.entries[sys.intern(name)] = entry
        return 0

    cdef object footprint(self):
        """Return the bytes used, with those of the objects that hold them, for a small model."""
        objects = len(self.buffers) + len(self.tables) + len(self.entries)
        return int(self.used) + OBJECT_BYTES * objects

    cdef double bytes_to_hold(self, experts) except? -1:
        cdef double blocks = ceil(as_amount(experts) / self.lanes) - self.capacity // self.lanes
        return blocks * self.block_bytes

    cdef double bytes_to_grow(self, experts) except? -1:
        """Return the most that `grow` would add, with its room to spare."""
        if experts <= self.capacity:
            return 0.0
        return self.bytes_to_hold(max(experts, self.capacity + self.capacity // 8))

    cdef int check_experts(self, experts, Table without=None) except -1:
        cdef double extra = self.bytes_to_hold(experts)
        if without is not None:
            extra -= ceil(as_amount(experts) / self.lanes) * block_bytes_of(without)
        if not self.allows(extra):
            raise refusal(self, extra, f"a model with {experts:,} experts")
        return 0

    cdef Py_ssize_t bytes_of(self, Table table) noexcept:
        return self.capacity * table.width * sizeof(double)

    cdef int release(self, Table table) except -1:
        """Give up a table that is no part of the state."""
        self.tables.remove(table)
        self.block_bytes -= block_bytes_of(table)
        self.used -= self.bytes_of(table)
        return 0

    cdef int grow(self, experts) except -1:
        """Make room for at least this many experts, or change nothing."""
        self.check_experts(experts)
        cdef Py_ssize_t held = self.capacity // self.lanes
        # An eighth to spare keeps the cost of FLH's copying in proportion to its rounds.
        cdef double spare = min(held / 8.0, (self.limit - self.used) / self.block_bytes)
        cdef Py_ssize_t blocks = max((experts - 1) // self.lanes + 1, held + <Py_ssize_t>spare)
        cdef Table table
        cdef list buffers = [grown(table, held, blocks) for table in self.tables]
        for table in reversed(self.tables):
            table.move_to(buffers.pop())
        self.used += (blocks - held) * self.block_bytes
        self.capacity = blocks * self.lanes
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


cdef object refusal(Store store, double extra, str subject="this model", str alternative=None):
    needed = readable_size(store.used + extra)
    if loading_allowance.get() < store.limit:
        return ValueError(
            f"its settings need {needed}, far more than its size explains; "
            "if you trust the file, pass memory_limit="
        )
    return MemoryError(
        f"{subject} would need {needed}, above the memory_limit of {readable_size(store.limit)}: "
        f"use {alternative or store.alternative}, or raise memory_limit"
    )
