# What `run` can record of the state that makes a row's prediction.

cdef str NOT_PARAMETRIC = "a kernel learner's grows with each row, and custom experts hold theirs"


cdef class Record:
    """A subclass is built from the mixers, the rounds to come in each, and its entries' shape.

    That shape is (rows,), or in a bank (rows, copies). An `entry` counts through it in C order.
    """

    cdef readonly dict fields  # of the result
    cdef double* numbers
    cdef Py_ssize_t width

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        pass

    cdef void write_blocks(
        self, Lanes lanes, Clock clock, Span part, Py_ssize_t entry
    ) noexcept nogil:
        """Write for the copies in these blocks. `entry` is that of copy 0."""


@cython.final
cdef class CoefRecord(Record):
    cdef bint has_intercept

    def __init__(self, list mixers, rounds, tuple entries):
        cdef Mixer mixer
        sizes = set()
        for mixer in mixers:
            if not mixer.is_parametric:
                raise ValueError(f"coef cannot be recorded: {NOT_PARAMETRIC}")
            sizes.add(mixer.coef_size - mixer.has_intercept)
            self.has_intercept |= mixer.has_intercept
        if len(sizes) > 1:
            raise ValueError(f"the copies have coef of different sizes: {sorted(sizes)}")
        self.width = sizes.pop() + self.has_intercept
        coef = np.zeros((*entries, self.width))
        self.numbers, self.fields = <double*>data_of(coef), {"coef": coef}
        if self.has_intercept:
            self.fields = {"intercept": coef[..., 0], "coef": coef[..., 1:]}

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        mixer.read_coef(self.numbers + (entry + 1) * self.width - mixer.coef_size)

    cdef void write_blocks(
        self, Lanes lanes, Clock clock, Span part, Py_ssize_t entry
    ) noexcept nogil:
        lanes.write_coef(clock.live, part, self.numbers + entry * self.width)


@cython.final
cdef class WindowRecord(Record):
    def __init__(self, list mixers, rounds, tuple entries):
        self.fields = {"window": np.empty(entries)}
        self.numbers = <double*>data_of(self.fields["window"])

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        self.numbers[entry] = mixer.window()

    cdef void write_blocks(
        self, Lanes lanes, Clock clock, Span part, Py_ssize_t entry
    ) noexcept nogil:
        lanes.write_windows(clock, part, self.numbers + entry)


@cython.final
cdef class WeightsRecord(Record):
    cdef int64_t* born

    def __init__(self, list mixers, rounds, tuple entries):
        self.width = max([(<Mixer>own).experts_after(more) for own, more in zip(mixers, rounds)])
        shape = (*entries, self.width)
        (<Mixer>mixers[0]).check_spare(
            16 * math.prod(shape), "recording the weights", "a larger every="
        )
        weights, born = np.zeros(shape), np.zeros(shape, np.int64)
        self.fields = {"weights": weights, "born": born}
        self.numbers, self.born = <double*>data_of(weights), <int64_t*>data_of(born)

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        mixer.read_experts(self.born + entry * self.width, self.numbers + entry * self.width)

    cdef void write_blocks(
        self, Lanes lanes, Clock clock, Span part, Py_ssize_t entry
    ) noexcept nogil:
        cdef Py_ssize_t at = entry * self.width
        lanes.write_experts(clock, part, self.width, self.born + at, self.numbers + at)


RECORDS = {"coef": CoefRecord, "window": WindowRecord, "weights": WeightsRecord}
