# Arguments that may be left out.

cdef class Absent:
    """The default of an argument for which None would be a mistake."""

    def __repr__(self):
        return "..."


cdef object ABSENT = Absent()


cdef tuple given(x, y):
    return tuple([value for value in (x, y) if value is not ABSENT])
