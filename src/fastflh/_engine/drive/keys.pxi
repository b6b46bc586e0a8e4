# Telling a long table's rows apart by their keys.

def factorized(list keys):
    """Return the distinct keys in the order in which they come, and each row's place among them."""
    cdef dict places = {}
    codes = np.empty(len(keys), np.int64)
    cdef int64_t[::1] view = codes
    cdef Py_ssize_t row
    for row in range(len(view)):
        place = places.get(keys[row])
        if place is None:
            place = places[keys[row]] = len(places)
        view[row] = place
    return list(places), codes
