# Which of lazy FLH's experts are asleep, and the rounds that they have yet to learn.
#
# No loss is negative, so a log-weight rises only by the shifts that all experts share. The lift is
# the sum of those rises. A chunk of experts whose weights all count as 0 can sleep until the lift
# could have raised the best of them to NEGLIGIBLE. That lift is its alarm.

cdef enum:
    CHUNK = 64  # experts
    CHUNK_BLOCKS = CHUNK // LANES

# An alarm is early by this much, which covers the rounding error of any lift up to LARGEST_LIFT.
cdef const double ALARM_MARGIN = 1.0, LARGEST_LIFT = 1e8


cdef struct Sleeper:
    int64_t next_round  # the first that the chunk has not learned, or 0 if it is awake
    double lift  # before that round
    double alarm


cdef inline Span chunk_span(Py_ssize_t chunk) noexcept nogil:
    return Span(chunk * CHUNK_BLOCKS, (chunk + 1) * CHUNK_BLOCKS)


cdef inline void set_alarm(Sleeper* sleeper, double top_log_weight) noexcept nogil:
    sleeper.alarm = sleeper.lift + (NEGLIGIBLE - ALARM_MARGIN - top_log_weight)


@cython.final
cdef class Roster:
    """A Sleeper for each chunk, and a summary of them that `survey` renews."""

    cdef Buffer memory
    cdef Py_ssize_t capacity  # chunks
    cdef Sleeper* sleepers
    cdef Span* awake  # in order. The last has the newborn, so it is never empty
    cdef Py_ssize_t awake_count
    cdef double first_alarm

    def __init__(self):
        self.make_room(0)
        self.survey(1)

    cdef int make_room(self, Py_ssize_t experts) except -1:
        if experts // CHUNK < self.capacity:
            return 0
        cdef Py_ssize_t capacity = 2 * (experts // CHUNK + 1)
        cdef Buffer memory = aligned_zeros(capacity * (sizeof(Sleeper) + sizeof(Span)) // 8 + 1)
        cdef Sleeper* sleepers = <Sleeper*>memory.data
        if self.capacity:
            memcpy(sleepers, self.sleepers, self.capacity * sizeof(Sleeper))
            memcpy(sleepers + capacity, self.awake, self.capacity * sizeof(Span))
        self.sleepers, self.awake = sleepers, <Span*>(sleepers + capacity)
        self.memory, self.capacity = memory, capacity
        return 0

    cdef void survey(self, Py_ssize_t live) noexcept nogil:
        cdef Py_ssize_t chunk, count = 0, first = 0
        self.first_alarm = INFINITY
        for chunk in range(live // CHUNK):
            if self.sleepers[chunk].next_round:
                self.first_alarm = min(self.first_alarm, self.sleepers[chunk].alarm)
                if first < chunk:
                    self.awake[count] = Span(first * CHUNK_BLOCKS, chunk * CHUNK_BLOCKS)
                    count += 1
                first = chunk + 1
        self.awake[count] = Span(first * CHUNK_BLOCKS, blocks_for(live))
        self.awake_count = count + 1


cdef struct PastRound:
    # The row's x and y follow this.
    double weight, shift, rate
    double recentring  # what was then taken from each log-weight


cdef inline PastRound* past_round(ExpertTable history, int64_t number) noexcept nogil:
    """FLH has an expert for each round, so a table of experts can hold the rounds, in C order."""
    return <PastRound*>(<double*>history.data + (number - 1) * history.width)
