# ML-Poly (Gaillard, Stoltz and van Erven 2014) with fading sums.
# docs/method.md proves its regret bound.

cdef enum:
    MOST_FORECASTS = 9

cdef const double LARGEST_GAIN = 4.0, REGRET_FADE = 0.9998


cdef struct MLPoly:
    double weights[MOST_FORECASTS]
    double regrets[MOST_FORECASTS]
    double squares[MOST_FORECASTS]


cdef int start_ml_poly(MLPoly* mixer, Store store, str name, count) except -1:
    """The first forecast starts with a lead, and the second with some say."""
    mixer.weights[0], mixer.regrets[0], mixer.regrets[1] = 1.0, 3.0, 1.0
    return keep_ml_poly(mixer, store, name, count)


cdef int keep_ml_poly(MLPoly* mixer, Store store, str name, count) except -1:
    store.keep(f"{name}_weights", mixer.weights, count)
    store.keep(f"{name}_regrets", mixer.regrets, count)
    store.keep(f"{name}_squares", mixer.squares, count)
    return 0


cdef inline vec add_gains(vec* regrets, vec* squares, vec gains) noexcept nogil:
    """R and S are fading sums of g and g^2, and R never falls below 0. Return R / (1 + S)."""
    regrets[0] = vec_max(splat(0.0), splat(REGRET_FADE) * regrets[0] + gains)
    squares[0] = splat(REGRET_FADE) * squares[0] + gains * gains
    return regrets[0] / (1.0 + squares[0])


cdef inline void update_ml_poly(
    MLPoly* mixer, int count, const double* leads, double pull
) noexcept nogil:
    """Forecast i gains g_i = pull leads[i], scaled down if any passes 4."""
    cdef double largest = 0.0, total = 0.0
    cdef vec regret, square
    cdef int i
    for i in range(count):
        largest = larger(largest, fabs(leads[i]))
    if fabs(pull) * largest > LARGEST_GAIN:
        pull = clipped(pull, LARGEST_GAIN / largest)
    for i in range(count):
        regret, square = splat(mixer.regrets[i]), splat(mixer.squares[i])
        mixer.weights[i] = first_lane(add_gains(&regret, &square, splat(pull * leads[i])))
        mixer.regrets[i], mixer.squares[i] = first_lane(regret), first_lane(square)
        total += mixer.weights[i]
    if not total > 1e-300:
        mixer.weights[0] = total = 1.0
    total = 1.0 / total
    for i in range(count):
        mixer.weights[i] *= total
