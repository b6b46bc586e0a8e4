# The helpers in csrc/. Cython is told that `vec` is a double, so arithmetic passes through to C.
# It cannot check that a value is a vector: a scalar becomes one only through `splat`, and a
# division needs vectors on both sides.

cdef extern from "vec.h" nogil:
    enum: LANES
    ctypedef double vec
    ctypedef vec* own_vecs

    vec splat(double x)
    double first_lane(vec v)
    double last_lane(vec v)
    double lane_of(vec v, int lane)
    vec splat_entry(const vec* v, Py_ssize_t index)
    vec loaded(const double* numbers, Py_ssize_t count)
    vec where_less(vec a, vec b, vec yes, vec no)
    vec where_equal(vec a, vec b, vec yes, vec no)
    vec zero_where_less(vec a, vec b, vec v)
    bint any_less(vec a, vec b)
    bint all_at_most(vec a, vec b)
    double larger(double a, double b)
    double smaller(double a, double b)
    vec vec_max(vec a, vec b)
    vec vec_min(vec a, vec b)
    vec vec_clip(vec v, double low, double high)
    vec vec_abs(vec v)
    vec vec_sqrt(vec v)
    vec minus_product(vec c, vec a, vec b)
    vec plus_product(vec c, vec a, vec b)
    double lane_sum(vec v)
    vec lane_totals(vec v)
    vec lane_sums(const vec* v)
    vec sums_before(vec v)
    double lane_max(vec v)
    vec lane_numbers()
    vec with_lane_of(vec v, int lane, vec other)
    vec with_lane(vec v, int lane, double value)

cdef extern from "vec_math.h" nogil:
    vec vec_exp(vec x, double lowest)
    void weight_exps(int count, vec* x)
    vec vec_log(vec x)
    void RELOADED(...)
    vec vec_log1p(vec x, vec* inverse)
    vec vec_coarse_log(vec x)

cdef extern from "transpose.h" nogil:
    void rows_to_lanes(Py_ssize_t width, const double* rows, vec* out)
    void lanes_to_rows(Py_ssize_t width, const vec* values, double* rows)
    vec flags_to_lanes(const unsigned char* flags)
    enum: QUAD
    void transpose_square(const vec* v, vec* out)
    void gather_quads(double** rows, Py_ssize_t first, Py_ssize_t stop, vec* out)
    void scatter_quads(const vec* values, Py_ssize_t first, Py_ssize_t stop, double** rows)
    void gather_rows(double** rows, Py_ssize_t width, vec* out)

cdef extern from "dense.h" nogil:
    Py_ssize_t triangle(Py_ssize_t n)
    void add_outer(vec* matrix, Py_ssize_t n, vec scale, const vec* v)
    void add_outers(int count, vec* matrix, Py_ssize_t n, const vec* scales, const vec* v)
    void symmetric_times(const vec* matrix, Py_ssize_t n, const vec* v, vec* out)
    void ldl_factor(vec* matrix, Py_ssize_t n, vec* work)
    void ldl_solve(const vec* factors, Py_ssize_t n, vec* v)

cdef extern from "compiler.h" nogil:
    enum: IS_FALLBACK
    bint unlikely(bint condition)  # Cython's macro. A rare call then costs no spills elsewhere.

cdef extern from "unroll.h" nogil:
    enum: LARGEST_CONSTANT_SIZE, LARGEST_GROUP, LONG_GROUP
    void with_constant_size(...)
    vec vec_with_constant_size "with_constant_size" (...)
    int try_with_constant_size "with_constant_size" (...) except -1
    int try_with_constant_blocks "with_constant_blocks" (...) except -1
    void with_constant_tiles(...)
    void in_groups(...)
    void in_long_groups(...)
    void on_blocks(...)
