# One expert's factorisation K + reg C^-1 = L D L', with L unit lower triangular, which gains a row
# for each row of data. Only the triangle is stored.
#
# A forward solve reads all of L for one multiply-add per entry, so memory bounds it. When the next
# rows of features are known, AHEAD of them are solved in one reading. Each entry of a solution
# gets the same operations in the same order either way, so the results have the same bits.

cdef extern from *:
    """
    #define PANEL (2 * LANES)
    """
    enum: PANEL  # rows of L stored together, column by column

cdef enum:
    TOGETHER = 6  # solutions that a panel's loop keeps in registers
    AHEAD = 4 * TOGETHER


cdef struct KernelFactor:
    Py_ssize_t rows, panel_count
    char** panels  # as allocated: see `panel_of`
    double* numbers  # per row: see RowNumbers
    double* solution  # L^-1 k for the row being predicted
    double* ahead  # solutions for later rows, in groups of TOGETHER, interleaved
    Py_ssize_t ahead_rows  # the entries of each that are known
    double fit, variance  # KRR's prediction for the row, and k(x, x) - k' (K + reg C^-1)^-1 k


cdef enum RowNumbers:
    INVERSE_PIVOT  # 1 / D_i
    INNOVATION  # (L^-1 y)_i
    ROW_NUMBERS


cdef inline double* panel_of(const KernelFactor* factor, Py_ssize_t index) noexcept nogil:
    cdef uintptr_t address = <uintptr_t>factor.panels[index]
    return <double*>(address + -address % ALIGNMENT)


cdef inline double* factor_row(const KernelFactor* factor, size_t row) noexcept nogil:
    """Return L[row, 0]. The row's other entries follow at steps of PANEL."""
    return panel_of(factor, row // PANEL) + row % PANEL


cdef inline double factor_bytes(double rows) noexcept nogil:
    """Return the memory of a factor with this many rows, its workspace included."""
    return (rows + PANEL) * (0.5 * rows + PANEL + AHEAD + ROW_NUMBERS + 2) * sizeof(double)


cdef void clear_factor(KernelFactor* factor) noexcept nogil:
    cdef Py_ssize_t p
    for p in range(factor.panel_count):
        PyMem_RawFree(factor.panels[p])
    PyMem_RawFree(factor.panels)
    PyMem_RawFree(factor.numbers)
    PyMem_RawFree(factor.solution)
    PyMem_RawFree(factor.ahead)
    memset(factor, 0, sizeof(KernelFactor))


cdef bint resize(void* pointer, size_t size) noexcept nogil:
    """Reallocate the block whose address is stored at `pointer`, or leave it and return False."""
    cdef void* block
    memcpy(&block, pointer, sizeof(block))
    block = PyMem_RawRealloc(block, size)
    if block != NULL:
        memcpy(pointer, &block, sizeof(block))
    return block != NULL


cdef int make_room_for_row(KernelFactor* factor) except -1 nogil:
    if factor.rows < factor.panel_count * PANEL:
        return 0
    cdef size_t column_bytes = (factor.panel_count + 1) * PANEL * sizeof(double)
    if (
        resize(&factor.panels, (factor.panel_count + 1) * sizeof(char*))
        and resize(&factor.numbers, column_bytes * ROW_NUMBERS)
        and resize(&factor.solution, column_bytes)
    ):
        factor.panels[factor.panel_count] = <char*>PyMem_RawCalloc(
            column_bytes * PANEL + ALIGNMENT, 1
        )
        if factor.panels[factor.panel_count] != NULL:
            factor.panel_count += 1
            return 0
    raise MemoryError("the system has no memory left for the kernel matrix")


cdef inline void solve_panel(
    Py_ssize_t width, const KernelFactor* factor, Py_ssize_t index, double* solutions
) noexcept nogil:
    """Advance `width` interleaved forward solves through one panel's rows."""
    cdef const vec* column = <vec*>panel_of(factor, index)
    cdef double* own = solutions + index * PANEL * width
    cdef vec sums[TOGETHER][2]
    cdef vec rows[2]
    cdef vec known
    cdef Py_ssize_t i, j, s
    for s in range(width):
        for i in range(PANEL):
            (<double*>rows)[i] = own[i * width + s]
        sums[s][0], sums[s][1] = rows[0], rows[1]
    for j in range(index * PANEL):
        for s in range(width):
            known = splat(solutions[j * width + s])
            sums[s][0] = minus_product(sums[s][0], column[0], known)
            sums[s][1] = minus_product(sums[s][1], column[1], known)
        column += 2
    for s in range(width):
        rows[0], rows[1] = sums[s][0], sums[s][1]
        solve_corner(column, rows, own + s, width)


cdef void solve_corner(const vec* column, vec* rows, double* out, Py_ssize_t stride) noexcept nogil:
    """Finish a solve in the triangle where a panel meets the diagonal."""
    cdef Py_ssize_t j
    for j in range(PANEL):
        out[j * stride] = (<double*>rows)[j]
        rows[0] = minus_product(rows[0], column[2 * j], splat(out[j * stride]))
        rows[1] = minus_product(rows[1], column[2 * j + 1], splat(out[j * stride]))


cdef inline double* ahead_solution(const KernelFactor* factor, Py_ssize_t index) noexcept nogil:
    """Return the first entry for a later row. Its others follow at steps of TOGETHER."""
    return factor.ahead + index // TOGETHER * factor.ahead_rows * TOGETHER + index % TOGETHER


cdef void solve_ahead(KernelFactor* factor, Py_ssize_t count) noexcept nogil:
    """Turn the kernel values in `ahead` into solutions."""
    cdef Py_ssize_t p, group
    for p in range(factor.ahead_rows // PANEL):
        for group in range(count // TOGETHER):
            solve_panel(TOGETHER, factor, p, ahead_solution(factor, group * TOGETHER))


cdef void solve_row(KernelFactor* factor, const double* k, Py_ssize_t foreseen) noexcept nogil:
    """Set `solution`, `fit` and `variance` from k: the kernel against each row, then k(x, x)."""
    cdef double* solution = factor.solution
    cdef Py_ssize_t i, p, known = 0 if foreseen == NOBODY else factor.ahead_rows
    for i in range(known):
        solution[i] = ahead_solution(factor, foreseen)[i * TOGETHER]
    for i in range(known, factor.panel_count * PANEL):
        solution[i] = k[i] if i < factor.rows else 0.0
    for p in range(known // PANEL, factor.panel_count):
        solve_panel(1, factor, p, solution)
    cdef double entry, fit = 0.0, variance = k[factor.rows]
    for i in range(factor.rows):
        entry = solution[i] * factor.numbers[i * ROW_NUMBERS + INVERSE_PIVOT]
        fit += entry * factor.numbers[i * ROW_NUMBERS + INNOVATION]
        variance -= entry * solution[i]
    factor.fit, factor.variance = fit, variance


cdef void append_row(KernelFactor* factor, double pivot, double label) noexcept nogil:
    """Add the row that was last solved."""
    cdef double* entries = factor_row(factor, factor.rows)
    cdef Py_ssize_t i
    for i in range(factor.rows):
        entries[i * PANEL] = factor.solution[i] * factor.numbers[i * ROW_NUMBERS + INVERSE_PIVOT]
    factor.numbers[factor.rows * ROW_NUMBERS + INVERSE_PIVOT] = 1.0 / pivot
    factor.numbers[factor.rows * ROW_NUMBERS + INNOVATION] = label - factor.fit
    factor.rows += 1


cdef void add_dual_coef(KernelFactor* factor, double share, double* out) noexcept nogil:
    """Add share (K + reg C^-1)^-1 y to `out`."""
    cdef double* dual = factor.solution
    cdef const double* entries
    cdef Py_ssize_t i, j
    for i in range(factor.rows):
        dual[i] = (
            factor.numbers[i * ROW_NUMBERS + INVERSE_PIVOT]
            * factor.numbers[i * ROW_NUMBERS + INNOVATION]
        )
    for i in range(factor.rows - 1, -1, -1):
        entries = factor_row(factor, i)
        for j in range(i):
            dual[j] -= entries[j * PANEL] * dual[i]
        out[i] += share * dual[i]
