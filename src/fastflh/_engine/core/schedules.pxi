# Who is alive. A newborn takes the slot of the expert that retires, or else the next free slot,
# so the live experts always fill slots 0 to live - 1.

cdef class Schedule:
    cdef Turnover after(self, int64_t t, Py_ssize_t live) noexcept nogil:
        """Return what changes once round t is learned."""
        return Turnover(NOBODY, NOBODY, NOBODY)

    cdef bint grows_after(self, int64_t t) noexcept nogil:
        """Return whether `after(t)` may fill another slot."""
        return False

    def births(self, t):
        """Return, in order, the first rounds of the experts that play round t."""
        raise NotImplementedError

    def count(self, t):
        """Return how many experts play round t. It never falls as t grows."""
        return len(self.births(t))

    cdef int seat(self, born) except -1:
        """Learn which slots the experts are in, from a birth round per slot."""
        return 0

    cdef void follow(self, Schedule other) noexcept nogil:
        """Take the slots of another schedule with the same settings."""


@cython.final
cdef class FixedExperts(Schedule):
    """The same experts from the first round on."""

    cdef Py_ssize_t experts

    def __init__(self, experts=1):
        self.experts = experts

    def births(self, t):
        return np.ones(self.experts, np.int64)

    def count(self, t):
        return self.experts


@cython.final
cdef class Restarts(Schedule):
    """One expert, replaced every `period` rounds."""

    cdef int64_t period

    def __init__(self, period):
        self.period = period

    cdef Turnover after(self, int64_t t, Py_ssize_t live) noexcept nogil:
        cdef Py_ssize_t slot = 0 if t % self.period == 0 else NOBODY
        return Turnover(slot, NOBODY, slot)

    def births(self, t):
        return np.array([t - (t - 1) % self.period], np.int64)


@cython.final
cdef class FullHistory(Schedule):
    """FLH: an expert is born every round, and none retires."""

    cdef Turnover after(self, int64_t t, Py_ssize_t live) noexcept nogil:
        return Turnover(NOBODY, NOBODY, live)

    cdef bint grows_after(self, int64_t t) noexcept nogil:
        return True

    def births(self, t):
        return np.arange(1, t + 1, dtype=np.int64)

    def count(self, t):
        return t


@cython.final
cdef class PrunedHistory(Schedule):
    """Expert i plays rounds i to i + 4 lowbit(i) + overtime.

    So the expert whose last round is t has lowbit(i) = lowbit(t - overtime), and there is at most
    one. Its heir is expert i + lowbit(i), whose lowbit is larger, so it is alive.

    AFLH has an overtime of 1. With -1 a newborn takes the slot of an expert of the same lowbit, so
    a slot stands for one length of memory.
    """

    def __init__(self, hand_over=False, overtime=1):
        self.hand_over, self.overtime = hand_over, overtime

    cdef Turnover after(self, int64_t t, Py_ssize_t live) noexcept nogil:
        return self.turnover(t, live)

    cdef bint grows_after(self, int64_t t) noexcept nogil:
        return self.last_played_by(t) <= 0

    def births(self, t):
        return np.array(sorted(self.alive(t)), np.int64)

    def count(self, t):
        return len(self.alive(t))

    def alive(self, int64_t t):
        cdef int64_t r, level = 0
        alive = []
        while t >> level:
            for r in range(max((t >> level) - 5, 1), (t >> level) + 1):
                if r % 2 and t <= ((r + 4) << level) + self.overtime:
                    alive.append(r << level)
            level += 1
        return alive

    cdef int seat(self, born) except -1:
        for slot, expert in enumerate(born):
            self.slot_of(expert)[0] = slot
        return 0

    cdef void follow(self, Schedule other) noexcept nogil:
        memcpy(self.slots, (<PrunedHistory>other).slots, sizeof(self.slots))
