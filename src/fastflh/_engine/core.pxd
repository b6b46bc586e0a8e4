# What the engine's modules share. Nothing here depends on the vector width.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport exp, isnan
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy

# As literals, since the compiler could not fold another module's variables.
cdef extern from *:
    const double LARGEST_INPUT "1e30"
    # A loss above this counts as divergence. Below it, a gradient can be squared and scaled.
    const double LARGEST_LOSS "1e150"
    const double NOT_LEARNED "(-1.0)"  # the weight of a waiting row that is skipped, or never came

cdef extern from "compiler.h" nogil:
    int trailing_zeros(long long n)
    void prefetch(const void* address)

cdef enum:
    NOBODY = -1  # in place of a slot or an index
    ALIGNMENT = 64  # bytes

cdef struct Span:
    # From `first` to before `stop`.
    Py_ssize_t first, stop

cdef object divergence(int64_t number, str reason)
cdef int raise_diverged(int64_t number, const char* reason) except -1 with gil


# Memory and state: core/store.pxi

@cython.final
@cython.no_gc
cdef class Buffer:
    cdef void* allocation
    cdef double* data

cdef Buffer aligned_zeros(Py_ssize_t count)
cdef double as_amount(count) except? -1

cdef class Entry:
    cdef object dump(self, Py_ssize_t live)
    cdef int load(self, array, Py_ssize_t live) except -1

cdef int require_shape(array, tuple shape) except -1
cdef object popped_table(dict state, str name, rows, width)


@cython.no_gc
cdef class Table(Entry):
    cdef Py_ssize_t width, lanes
    cdef double idle  # what a new slot holds
    cdef Buffer buffer

    cdef void move_to(self, Buffer buffer) noexcept


@cython.final
cdef class Store:
    cdef readonly double limit, used  # bytes, in a type that cannot overflow
    cdef readonly Py_ssize_t capacity  # experts
    cdef public str alternative  # what a user whose model does not fit could use
    cdef Py_ssize_t lanes
    cdef double block_bytes
    cdef list tables, buffers
    cdef dict entries
    cdef object __weakref__

    cdef bint allows(self, double extra) except -1
    cdef object footprint(self)
    cdef double* doubles(self, count, initial=*) except NULL
    cdef int keep(self, str name, double* numbers, Py_ssize_t count=*, Py_ssize_t lanes=*) except -1
    cdef int add(self, Table table, str name, width) except -1
    cdef int release(self, Table table) except -1
    cdef Py_ssize_t bytes_of(self, Table table) noexcept
    cdef double bytes_to_hold(self, experts) except? -1
    cdef double bytes_to_grow(self, experts) except? -1
    cdef int check_experts(self, experts, Table without=*) except -1
    cdef int grow(self, experts) except -1
    cdef dict dump(self, Py_ssize_t live)
    cdef int load(self, dict state, Py_ssize_t live) except -1


# Python's numbers and arrays: core/arrays.pxi

cdef bint read_rare_number(value, double* out) noexcept
cdef bint read_row(value, Py_ssize_t size, double* out) noexcept
cdef object returned_array(value, tuple shape, str what)
cdef object borrowed_array(const void* data, cnp.npy_intp count)
cdef object new_row(const double* numbers, cnp.npy_intp size)
cdef object gather(const void* data, Py_ssize_t width, Py_ssize_t lanes, Span slots)
cdef int scatter(rows, void* data, Py_ssize_t lanes, Py_ssize_t first=*) except -1

cdef inline bint read_number(value, double* out) noexcept:
    if not isinstance(value, float):
        return read_rare_number(value, out)
    out[0] = PyFloat_AS_DOUBLE(value)
    return True

cdef inline void* data_of(array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)

cdef inline void copy_few(Py_ssize_t count, const double* numbers, double* out) noexcept nogil:
    """Do `memcpy`, whose call would cost more than a short row does."""
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = numbers[j]

cdef inline bint all_in_range(const double* numbers, Py_ssize_t count) noexcept nogil:
    """Magnitudes have the order of their bits, with NaN last. Any CPU vectorises this form."""
    cdef double largest = LARGEST_INPUT
    cdef int64_t limit, bits, shortfalls = 0
    cdef Py_ssize_t j
    memcpy(&limit, &largest, sizeof(double))
    for j in range(count):
        memcpy(&bits, numbers + j, sizeof(double))
        shortfalls |= limit - (bits & INT64_MAX)
    return shortfalls >= 0


# Rows

cdef struct Shape:
    Py_ssize_t inputs  # the numbers in x, which are none without features
    Py_ssize_t observed  # in y
    Py_ssize_t outputs  # in a prediction

cdef enum Gaps:
    COMPLETE
    NO_LABEL  # predicted, but not learned
    NO_FEATURES  # neither
    REFUSED  # such a row never reaches a predictor

cdef struct Report:
    # What intervals and alarms add to one output's prediction.
    double low, high, scale, p_value
    double change_age  # at an alarm, the rows since the change began, with this one; otherwise 0

cdef struct Row:
    const double* x
    const double* y  # NULL in a row that is only predicted
    double weight
    Gaps gaps
    Report* reports  # one for each output, or NULL if nobody asks
    double level  # of their intervals
    # Of a row whose label comes late. Otherwise they are NULL and 0.
    const double* record  # what `issue` wrote for it
    Py_ssize_t waiting  # how many other rows still wait
    bint is_between  # whether it comes between two rows, so that the later one reports its alarm

cdef struct Moment:
    # A time as a sum, so that integers such as nanoseconds since 1970 keep all their digits.
    double whole, rest

cdef struct Times:
    const void* data
    bint are_integers  # int64, and otherwise doubles

cdef struct Timing:
    Times time, known_at
    int kind  # of time, which the model keeps
    const int64_t* places  # each row's among the times, or NULL if that is its own index

cdef struct Rows:
    # C-ordered arrays with a row per round.
    Py_ssize_t count, done
    const double* x
    const double* y
    const double* weights  # NULL if every row has `weight`
    double weight
    const unsigned char* gaps  # NULL if every row is complete
    double* predictions
    double* losses
    Report* reports  # NULL if nobody asks
    double level
    const Timing* timing  # NULL if the rows have no times

cdef inline Row bare_row(const double* x, const double* y, double weight) noexcept nogil:
    return Row(x, y, weight, COMPLETE, NULL, 0.0, NULL, 0, False)

cdef inline Row row_at(const Rows* rows, const Shape* shape, Py_ssize_t index) noexcept nogil:
    cdef Row row = bare_row(rows.x + index * shape.inputs, NULL, rows.weight)
    if rows.y != NULL:
        row.y = rows.y + index * shape.observed
    if rows.weights != NULL:
        row.weight = rows.weights[index]
    if rows.gaps != NULL:
        row.gaps = <Gaps>rows.gaps[index]
    if rows.reports != NULL:
        row.reports, row.level = rows.reports + index * shape.outputs, rows.level
    return row

cdef inline bint teaches(const Row* row, Py_ssize_t output) noexcept nogil:
    return row.gaps == COMPLETE and row.weight > 0 and not isnan(row.y[output])


# Kinds of label: core/families.pxi

cdef class Family:
    cdef bint limits_labels, has_link

    cdef const char* objection(self, const double* y, Py_ssize_t* column) noexcept nogil
    cdef double link(self, double score) noexcept nogil

cdef inline double sigmoid(double score) noexcept nogil:
    return 1.0 / (1.0 + exp(min(-score, 700.0)))


# What the driver asks of any model: core/predictor.pxi

cdef class Predictor:
    cdef readonly Store store
    cdef readonly Shape shape
    cdef Family family
    cdef const double* play  # the last forecast: a score, or without features a point
    cdef Py_ssize_t record_size  # of what it keeps of a forecast until a late label comes
    cdef int64_t skipped  # the rows that were passed over
    cdef Py_ssize_t rows_at_once  # that `run` needs for its full speed
    cdef bint looks_ahead, has_intervals
    cdef bint counts_rows  # whether all its labels must be equally late

    cdef int forecast(self, const double* x) except -1 nogil
    cdef int score(self, const double* y, double* loss) except -1 nogil
    cdef int learn(self, const Row* row, double* loss) except -1 nogil
    cdef int predict(self, const Row* row, double* out) except -1 nogil
    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil
    cdef int run(self, Rows* rows, Py_ssize_t stop) except -1 nogil
    cdef int issue(
        self, const Row* row, double* record, double* prediction, double* loss
    ) except -1 nogil
    cdef void write_record(self, double* record) noexcept nogil
    cdef void advance(self, const Row* row, const double* record) noexcept nogil
    cdef int resolve(self, const Row* row) except -1 nogil
    cdef int tune(self, double horizon) except -1 nogil
    cdef bint learn_known(self, const Rows* rows) except -1 nogil
    cdef void report(self, const Row* row, const double* prediction) noexcept nogil
    cdef double variance_at(self, const double* x) noexcept nogil
    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil
    cdef list steps(self)
    cdef bint is_new(self) noexcept
    cdef dict dump(self)
    cdef int load(self, dict state) except -1

    @cython.final
    cdef inline int answer(self, const Row* row, double* out) except -1 nogil:
        """Step through a row, or only predict it if it comes without a label."""
        cdef double loss
        return self.predict(row, out) if row.y == NULL else self.step(row, out, &loss)

    @cython.final
    cdef inline void write_prediction(self, double* out) noexcept nogil:
        if self.family.has_link:
            out[0] = self.family.link(self.play[0])
        elif self.shape.outputs == 1:
            out[0] = self.play[0]
        else:
            copy_few(self.shape.outputs, self.play, out)

cdef class Wrapper(Predictor):
    cdef Predictor inner
    cdef bint has_past  # which the inner predictor may not know of

cdef class Mixer(Predictor):
    cdef Py_ssize_t coef_size  # with the intercept, which comes first
    cdef bint has_intercept
    # Whether the store holds a fixed number of coefficients. A kernel learner's grow with each row,
    # and a user's own experts keep theirs.
    cdef bint is_parametric
    cdef bint has_custom_experts  # which are Python objects
    cdef bint can_impute
    cdef bint is_late  # whether it has built its parts for late labels
    cdef readonly bint has_covariance
    cdef readonly bint has_lanes  # whether its copies can run in lockstep, one in each lane

    cdef bint are_in_range(self, const double* numbers, Py_ssize_t count) noexcept nogil
    cdef bint takes_weights(self) noexcept nogil
    cdef int reserve(self, int64_t more) except -1
    cdef double bytes_after(self, int64_t more) except -1
    cdef double late_bytes(self) except -1
    cdef int build_late_parts(self) except -1 with gil
    cdef int check_spare(self, size, str subject, str alternative) except -1
    cdef int64_t rounds(self) noexcept nogil
    cdef Py_ssize_t experts_after(self, int64_t more) except -1
    cdef void read_experts(self, int64_t* born, double* shares) noexcept nogil
    cdef double window(self) noexcept nogil
    cdef void read_coef(self, double* out) noexcept nogil
    cdef void read_covariance(self, double* out) noexcept nogil
    cdef object coef(self)
    cdef int wake_all(self) except -1
    cdef object expert_coef(self)
    cdef object expert_predictions(self)

    @cython.final
    cdef inline int expect_late_labels(self) except -1 nogil:
        if not self.is_late:
            self.build_late_parts()
            self.is_late = True
        return 0


# Who is alive: core/schedules.pxi

cdef struct Turnover:
    # Slots, or NOBODY.
    Py_ssize_t retiring
    Py_ssize_t heir  # who inherits the weight of the retiring expert
    Py_ssize_t newborn

cdef class Schedule:
    cdef Turnover after(self, int64_t t, Py_ssize_t live) noexcept nogil
    cdef bint grows_after(self, int64_t t) noexcept nogil
    cdef int seat(self, born) except -1
    cdef void follow(self, Schedule other) noexcept nogil

cdef inline int64_t lowbit(int64_t n) noexcept nogil:
    return n & -n


@cython.final
cdef class PrunedHistory(Schedule):
    cdef bint hand_over
    cdef int overtime
    # Expert r 2^k, with r odd, is in slots[k][r // 2 % 4]. At most three of a level k are alive.
    cdef Py_ssize_t slots[64][4]

    cdef inline Py_ssize_t* slot_of(self, int64_t expert) noexcept nogil:
        cdef size_t level = trailing_zeros(expert)
        return &self.slots[level][(expert >> (level + 1)) & 3]

    cdef inline int64_t last_played_by(self, int64_t t) noexcept nogil:
        """Return the expert whose last round is t, which is not positive if there is none."""
        return t - self.overtime - 4 * lowbit(t - self.overtime)

    cdef inline Turnover turnover(self, int64_t t, Py_ssize_t live) noexcept nogil:
        cdef Turnover change = Turnover(NOBODY, NOBODY, live)
        cdef int64_t expiring = self.last_played_by(t)
        if expiring > 0:
            change.retiring = change.newborn = self.slot_of(expiring)[0]
            if self.hand_over:
                change.heir = self.slot_of(expiring + lowbit(expiring))[0]
        self.slot_of(t + 1)[0] = change.newborn
        return change


# Rows that wait for their labels: core/queue.pxi

cdef struct Place:
    # A row's numbers follow this.
    Place* next  # in the list, or among the vacant places
    Moment known_at
    double turn  # how many were scheduled before it

cdef struct Node:
    # Of the heap. Most comparisons need not fetch its place.
    double whole
    Place* place

cdef inline double* numbers_of(Place* place) noexcept nogil:
    return <double*>(place + 1)

cdef inline Py_ssize_t place_bytes(Py_ssize_t width, bint may_sort) noexcept:
    return sizeof(Place) + width * sizeof(double) + may_sort * sizeof(Node)

cdef inline bint precedes(Moment a, Moment b) noexcept nogil:
    return a.whole < b.whole if a.whole != b.whole else a.rest < b.rest

cdef inline Node node_of(Place* place) noexcept nogil:
    return Node(place.known_at.whole, place)

cdef inline bint comes_first(Node a, Node b) noexcept nogil:
    if a.whole != b.whole:
        return a.whole < b.whole
    if a.place.known_at.rest != b.place.known_at.rest:
        return a.place.known_at.rest < b.place.known_at.rest
    return a.place.turn < b.place.turn


@cython.final
cdef class Queue:
    cdef Store store
    cdef Py_ssize_t width, capacity
    cdef Py_ssize_t count, scheduled  # the places that are taken, and how many of those
    cdef double turns
    cdef Place* vacant  # the place that `take` will take, or NULL if the queue must grow first
    cdef Place* first
    cdef Place* last
    cdef bint may_sort  # whether it has a heap
    cdef Buffer heap
    cdef Node* nodes  # from 1, so that siblings share a cache line
    cdef Py_ssize_t heap_size

    cdef int grow(self, double spare) except -1
    cdef int extend(self, Py_ssize_t more) except -1
    cdef void push_heap(self, Place* place) noexcept nogil
    cdef void pop_heap(self) noexcept nogil
    cdef tuple dump(self, list unscheduled)
    cdef list load(self, known_at, numbers)

    cdef inline Place* take(self) noexcept nogil:
        cdef Place* place = self.vacant
        self.vacant, self.count = place.next, self.count + 1
        return place

    cdef inline void release(self, Place* place) noexcept nogil:
        place.next, self.vacant, self.count = self.vacant, place, self.count - 1

    cdef inline void schedule(self, Place* place, Moment known_at) noexcept nogil:
        place.next, place.known_at, place.turn = NULL, known_at, self.turns
        self.scheduled, self.turns = self.scheduled + 1, self.turns + 1.0
        if self.first == NULL:
            self.first = self.last = place
        elif precedes(known_at, self.last.known_at):
            self.push_heap(place)
        else:
            self.last.next, self.last = place, place

    cdef inline Place* soonest(self) noexcept nogil:
        """Return the scheduled place that falls due first, or NULL.

        Each place in the heap precedes the list's last, so the list is the last to empty.
        """
        if self.heap_size and comes_first(self.nodes[1], node_of(self.first)):
            return self.nodes[1].place
        return self.first

    cdef inline void pop(self) noexcept nogil:
        """Release the soonest place."""
        cdef Place* place = self.soonest()
        if place == self.first:
            self.first = place.next
        else:
            self.pop_heap()
        self.scheduled -= 1
        self.release(place)
