# The rows that wait for their labels.

cdef double STORED_NAN = 1e300  # A state is finite, and no input is this large.


@cython.final
cdef class Queue:
    """Places of `width` numbers, which never move. One may be scheduled for when its label is due.

    Places that are scheduled in the order in which they fall due form a list, so a fixed delay or
    horizon costs O(1) a row. Any other goes to a binary heap.
    """

    def __init__(self, Store store, width, delay=0):
        """It starts with `delay` scheduled places of zeros, and room for the next."""
        self.store, self.width, self.may_sort = store, width, delay == 0
        if delay:
            size = (delay + 1) * place_bytes(width, False)
            store.check(size, f"a delay of {delay:,} rows", "a shorter delay")
            self.extend(delay + 1)
        for _ in range(<Py_ssize_t>delay):
            self.schedule(self.take(), Moment(0.0, 0.0))

    cdef int grow(self, double spare) except -1:
        """Add half as many places again, or as many as leave `spare` bytes under the limit."""
        cdef Py_ssize_t size = place_bytes(self.width, self.may_sort)
        cdef double room = (self.store.limit - self.store.used - spare) / size
        subject = f"a model with {self.count + 1:,} waiting rows"
        self.store.check(size + int(ceil(spare)), subject, "fewer of them")
        return self.extend(<Py_ssize_t>min(room, 4.0 + self.capacity // 2))

    cdef int extend(self, Py_ssize_t more) except -1:
        cdef Py_ssize_t k, stride = sizeof(Place) // sizeof(double) + self.width
        cdef Buffer heap = aligned_zeros(self.may_sort * 2 * (self.capacity + more + 1))
        cdef double* numbers = self.store.doubles(more * stride)
        if self.heap_size:
            memcpy(heap.data, self.nodes, (self.heap_size + 1) * sizeof(Node))
        self.heap, self.nodes = heap, <Node*>heap.data
        self.store.used += self.may_sort * more * sizeof(Node)
        self.capacity, self.count = self.capacity + more, self.count + more
        for k in reversed(range(more)):
            self.release(<Place*>(numbers + k * stride))
        return 0

    cdef void push_heap(self, Place* place) noexcept nogil:
        self.heap_size += 1
        sift_up(self.nodes, self.heap_size, node_of(place))

    cdef void pop_heap(self) noexcept nogil:
        """Floyd's way: the hole sinks to a leaf, with one comparison a level and no branch."""
        cdef Node* nodes = self.nodes
        cdef size_t hole = 1, child = 2, last = self.heap_size
        while child < last:
            prefetch(nodes + min(4 * child, last))
            prefetch(nodes + min(4 * child + 4, last))
            child += comes_first(nodes[child + 1], nodes[child])
            nodes[hole], hole, child = nodes[child], child, 2 * child
        sift_up(nodes, hole, nodes[last])
        self.heap_size -= 1
        prefetch(nodes[1].place)
        prefetch(numbers_of(nodes[1].place) + self.width - 1)

    cdef tuple dump(self, list unscheduled):
        """Return when each scheduled place is due, and the numbers of those and of some others.

        The scheduled ones come first, in the order in which they fall due.
        """
        cdef Place* place = self.first
        cdef list addresses = [<uintptr_t>self.nodes[1 + k].place for k in range(self.heap_size)]
        while place != NULL:
            addresses.append(<uintptr_t>place)
            place = place.next
        table = np.empty((self.count, 3 + self.width))
        cdef double* out = <double*>data_of(table)
        for address in addresses + unscheduled:
            memcpy(out, &(<Place*><uintptr_t>address).known_at, (3 + self.width) * sizeof(double))
            out += 3 + self.width
        scheduled = table[:self.scheduled]
        scheduled[:] = scheduled[np.lexsort(scheduled[:, 2::-1].T)]
        return scheduled[:, :2].copy(), np.nan_to_num(table[:, 3:], nan=STORED_NAN)

    cdef list load(self, known_at, numbers):
        """Take what `dump` returned, in place of all rows. Return their addresses."""
        known_at = np.ascontiguousarray(known_at)
        numbers = np.ascontiguousarray(np.where(numbers == STORED_NAN, NAN, numbers))
        cdef list addresses = []
        cdef Py_ssize_t k
        cdef Place* place
        while self.scheduled:
            self.pop()
        for k in range(len(numbers)):
            if self.vacant == NULL:
                self.grow(0.0)
            place = self.take()
            copy_few(self.width, <double*>data_of(numbers) + k * self.width, numbers_of(place))
            if k < len(known_at):
                self.schedule(place, (<Moment*>data_of(known_at))[k])
            addresses.append(<uintptr_t>place)
        return addresses


cdef inline void sift_up(Node* nodes, size_t hole, Node node) noexcept nogil:
    while hole > 1 and comes_first(node, nodes[hole // 2]):
        nodes[hole], hole = nodes[hole // 2], hole // 2
    nodes[hole] = node
