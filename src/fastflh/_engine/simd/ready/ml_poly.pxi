# ML-Poly (Gaillard, Stoltz and van Erven 2014) with fading sums, for a few forecasts.
# docs/method.md proves its regret bound.

cdef enum:
    MOST_FORECASTS = 9

cdef const double LARGEST_GAIN = 4.0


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


cdef inline void update_ml_poly(
    MLPoly* mixer, int count, const double* leads, double pull
) noexcept nogil:
    """Forecast i gains g_i = pull leads[i], scaled down if any passes 4.

    R_i and S_i are fading sums of g_i and g_i^2, R_i is kept from falling below 0, and the weight
    is proportional to R_i / (1 + S_i).
    """
    cdef double gain, largest = 0.0, total = 0.0
    cdef int i
    for i in range(count):
        largest = larger(largest, fabs(leads[i]))
    if fabs(pull) * largest > LARGEST_GAIN:
        pull = clipped(pull, LARGEST_GAIN / largest)
    for i in range(count):
        gain = pull * leads[i]
        mixer.regrets[i] = larger(0.0, REGRET_FADE * mixer.regrets[i] + gain)
        mixer.squares[i] = REGRET_FADE * mixer.squares[i] + gain * gain
        mixer.weights[i] = mixer.regrets[i] / (1.0 + mixer.squares[i])
        total += mixer.weights[i]
    if not total > 1e-300:
        mixer.weights[0] = total = 1.0
    total = 1.0 / total
    for i in range(count):
        mixer.weights[i] *= total
