# What `run` can record of the state that makes a row's prediction.

cdef class Record:
    """A subclass is built from the mixer, the count of entries, and the rounds to come."""

    cdef readonly dict fields  # of the result, each with an entry on its first axis
    cdef double* numbers
    cdef Py_ssize_t width

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        pass


@cython.final
cdef class CoefRecord(Record):
    def __init__(self, Mixer mixer, entries, rounds):
        if not mixer.is_parametric:
            raise ValueError("this model's coef grows with each row, so it cannot be recorded")
        coef = np.empty((entries, mixer.coef_size))
        self.numbers, self.width = <double*>data_of(coef), mixer.coef_size
        self.fields = {"coef": coef}
        if mixer.has_intercept:
            self.fields = {"intercept": coef[:, 0], "coef": coef[:, 1:]}

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        mixer.read_coef(self.numbers + entry * self.width)


@cython.final
cdef class WindowRecord(Record):
    def __init__(self, Mixer mixer, entries, rounds):
        self.fields = {"window": np.empty(entries)}
        self.numbers = <double*>data_of(self.fields["window"])

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        self.numbers[entry] = mixer.window()


@cython.final
cdef class WeightsRecord(Record):
    cdef int64_t* born

    def __init__(self, Mixer mixer, entries, rounds):
        self.width = mixer.experts_after(rounds)
        mixer.check_spare(16 * entries * self.width, "recording the weights", "a larger every=")
        weights, born = np.zeros((entries, self.width)), np.zeros((entries, self.width), np.int64)
        self.fields = {"weights": weights, "born": born}
        self.numbers, self.born = <double*>data_of(weights), <int64_t*>data_of(born)

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil:
        mixer.read_experts(self.born + entry * self.width, self.numbers + entry * self.width)


RECORDS = {"coef": CoefRecord, "window": WindowRecord, "weights": WeightsRecord}
