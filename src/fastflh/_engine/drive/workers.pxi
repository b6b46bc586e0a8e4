# The threads of a run of many copies.

@cython.final
cdef class Slice:
    """What the workers are to do next: to take all copies through the rows `start` to `stop`."""


cdef class Worker:
    """One thread's part in a run. It takes a group of copies at a time through a slice."""

    def __init__(self, Slice job):
        self.job, self.first_sighted = job, job.rows
        self.working = PyThread_allocate_lock()
        if self.working == NULL:
            raise MemoryError("the system has no room for a lock")

    def __dealloc__(self):
        if self.working != NULL:
            PyThread_free_lock(self.working)

    cdef void play(self, Py_ssize_t group) noexcept nogil:
        pass


cdef void work(Worker worker) noexcept nogil:
    # Consecutive tickets are for groups far apart, since neighbours write to one cache line.
    cdef Py_ssize_t group, ticket, threads = worker.job.threads
    cdef Py_ssize_t share = (worker.job.groups + threads - 1) // threads
    while True:
        ticket = next_ticket(&worker.job.tickets)
        if ticket >= share * threads:
            return
        group = ticket % threads * share + ticket // threads
        if group < worker.job.groups:
            worker.play(group)


cdef void work_apart(void* worker) noexcept with gil:
    with nogil:
        work(<Worker>worker)
    PyThread_release_lock((<Worker>worker).working)


cdef void work_together(list workers) noexcept:
    """A thread of Python's own would be awaited by code that Ctrl-C can end in mid-slice."""
    cdef void** each = <void**>PySequence_Fast_ITEMS(workers)
    cdef Py_ssize_t k, count = len(workers)
    for k in range(1, count):
        PyThread_acquire_lock((<Worker>each[k]).working, WAIT_LOCK)
        if <long>PyThread_start_new_thread(work_apart, each[k]) == -1:
            PyThread_release_lock((<Worker>each[k]).working)  # The other workers take its groups.
    with nogil:
        work(<Worker>each[0])
        for k in range(1, count):
            PyThread_acquire_lock((<Worker>each[k]).working, WAIT_LOCK)
            PyThread_release_lock((<Worker>each[k]).working)
