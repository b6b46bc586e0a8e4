# Telling a long table's rows apart by their keys.

def factorized(list keys):
    """Return the distinct keys in the order in which they come, and each row's place among them."""
    cdef dict places = {}
    codes = np.empty(len(keys), np.int64)
    cdef int64_t* view = <int64_t*>data_of(codes)
    cdef Py_ssize_t row
    for row in range(len(codes)):
        place = places.get(keys[row])
        if place is None:
            place = places[keys[row]] = len(places)
        view[row] = place
    return list(places), codes
