# What `run` can record of the state that makes a row's prediction.

RECORDS = ("coef", "window", "weights")

cdef str NOT_PARAMETRIC = "a kernel learner's grows with each row, and custom experts hold theirs"


@cython.final
cdef class Records:
    """`rounds` are those to come in each mixer.

    `entries` is the shape (rows,), or in a bank (rows, copies). An `entry` counts through it.
    """

    def __init__(self, names, list mixers, rounds, tuple entries):
        self.fields = {}
        if "coef" in names:
            open_coef(self, mixers, entries)
        if "window" in names:
            self.fields["window"] = np.empty(entries)
            self.windows = <double*>data_of(self.fields["window"])
        if "weights" in names:
            open_weights(self, mixers, rounds, entries)

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        cdef Py_ssize_t at = entry * self.expert_width
        if self.coef != NULL:
            mixer.read_coef(self.coef + (entry + 1) * self.coef_width - mixer.coef_size)
        if self.windows != NULL:
            self.windows[entry] = mixer.window()
        if self.shares != NULL:
            mixer.read_experts(self.born + at, self.shares + at)


cdef int open_coef(Records records, list mixers, tuple entries) except -1:
    cdef Mixer mixer
    cdef bint has_intercept = False
    sizes = set()
    for mixer in mixers:
        if not mixer.is_parametric:
            raise ValueError(f"coef cannot be recorded: {NOT_PARAMETRIC}")
        sizes.add(mixer.coef_size - mixer.has_intercept)
        has_intercept |= mixer.has_intercept
    if len(sizes) > 1:
        raise ValueError(f"the copies have coef of different sizes: {sorted(sizes)}")
    records.coef_width = sizes.pop() + has_intercept
    coef = records.fields["coef"] = np.zeros((*entries, records.coef_width))
    records.coef = <double*>data_of(coef)
    if has_intercept:
        records.fields.update(intercept=coef[..., 0], coef=coef[..., 1:])
    return 0


cdef int open_weights(Records records, list mixers, rounds, tuple entries) except -1:
    width = max([(<Mixer>own).experts_after(more) for own, more in zip(mixers, rounds)])
    shape = (*entries, width)
    (<Mixer>mixers[0]).check_spare(
        16 * math.prod(shape), "recording the weights", "a larger every="
    )
    weights, born = np.zeros(shape), np.zeros(shape, np.int64)
    records.fields.update(weights=weights, born=born)
    records.shares, records.born = <double*>data_of(weights), <int64_t*>data_of(born)
    records.expert_width = width
    return 0
