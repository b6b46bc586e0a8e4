# Maps from x to features whose inner products approximate a kernel. All experts share the result.

cdef double LARGEST_FEATURE = 1e75


cdef class FeatureMap:
    cdef readonly Py_ssize_t size
    cdef double* features

    cdef const double* apply(self, const double* x) except NULL nogil:
        return x


cdef struct Monomial:
    # A feature is its parent times z[coordinate] / sqrt(the power that coordinate then has).
    Py_ssize_t parent
    Py_ssize_t coordinate
    double power
    double factor


@cython.final
cdef class TaylorFeatures(FeatureMap):
    """phi_k(x) = exp(-|z|^2 / 2) prod_j z_j^k_j / sqrt(k_j!), with z = (x - center) / bandwidth."""

    cdef Py_ssize_t dim
    cdef double bandwidth
    cdef const double* center
    cdef double* z
    cdef Monomial* monomials
    cdef bint has_warned

    def __init__(self, Store store, dim, size, bandwidth, center):
        """Build the first `size` features, by degree."""
        self.dim, self.size, self.bandwidth = dim, size, bandwidth
        self.center, self.z = store.doubles(dim, center), store.doubles(dim)
        self.features = store.doubles(size)
        self.monomials = <Monomial*>store.doubles(size * sizeof(Monomial) // sizeof(double))
        cdef Py_ssize_t i, parent = 0, coordinate = 0
        cdef double power
        for i in range(1, self.size):
            # Extending a monomial only from its last coordinate on makes each of them once.
            if coordinate == self.dim:
                parent += 1
                coordinate = self.monomials[parent].coordinate
            power = 1.0
            if coordinate == self.monomials[parent].coordinate:
                power += self.monomials[parent].power
            self.monomials[i] = Monomial(parent, coordinate, power, 1.0 / sqrt(power))
            coordinate += 1

    cdef const double* apply(self, const double* x) except NULL nogil:
        cdef double squared = 0.0
        cdef const Monomial* monomial
        cdef Py_ssize_t i
        for i in range(self.dim):
            self.z[i] = (x[i] - self.center[i]) / self.bandwidth
            squared += self.z[i] * self.z[i]
        self.features[0] = exp(-0.5 * squared)
        cdef double captured = self.features[0] * self.features[0]
        for i in range(1, self.size):
            monomial = self.monomials + i
            self.features[i] = (
                self.features[monomial.parent] * (self.z[monomial.coordinate] * monomial.factor)
            )
            captured += self.features[i] * self.features[i]
        if captured < 0.5 and not self.has_warned:
            self.warn(sqrt(squared), captured)
        return self.features

    cdef int warn(self, double distance, double captured) except -1 with gil:
        warnings.warn(
            f"x is {distance:.3g} bandwidths from the center, where PKAWV's Taylor features "
            f"capture only {captured:.0%} of the kernel, so predictions shrink towards 0: "
            "set center=, raise degree= or radius=, or use landmarks=",
            RuntimeWarning,
        )
        self.has_warned = True
        return 0


@cython.final
cdef class NystromFeatures(FeatureMap):
    """phi(x) = diag(s)^-1/2 V' k(Z, x), where V diag(s) V' is the landmarks' kernel matrix."""

    cdef Kernel kernel
    cdef vec* landmarks
    cdef vec* similarities
    cdef double* whitening  # row i is what landmark i adds to each feature

    def __init__(self, Store store, Kernel kernel, landmarks):
        landmarks = np.ascontiguousarray(landmarks, np.float64)
        cdef const double* rows = <double*>data_of(landmarks)
        cdef Py_ssize_t i, size = len(landmarks)
        self.kernel, self.size = kernel, size
        self.whitening, self.features = store.doubles(size * size), store.doubles(size)
        self.landmarks = new_vectors(store, blocks_for(size) * kernel.dim)
        self.similarities = new_vectors(store, blocks_for(size))
        scatter(landmarks, self.landmarks, LANES)
        gram = np.empty((size, size))
        for i in range(size):
            kernel.evaluate(rows + i * kernel.dim, self.landmarks, 0, size, self.similarities)
            gram[i] = new_row(<double*>self.similarities, size)
        # Eigenvectors differ between linear algebra libraries, and the experts depend on them.
        store.keep("whitening", self.whitening, size * size)
        (<Entry>store.entries["whitening"]).load(whitening_of(gram).ravel(), 0)

    cdef const double* apply(self, const double* x) except NULL nogil:
        cdef double* features = self.features
        cdef double similarity
        cdef Py_ssize_t i, j, size = self.size
        self.kernel.evaluate(x, self.landmarks, 0, size, self.similarities)
        memset(features, 0, size * sizeof(double))
        for i in range(size):
            similarity = (<double*>self.similarities)[i]
            for j in range(size):
                features[j] += similarity * self.whitening[i * size + j]
        # A polynomial kernel can give features that would overflow the update. NaN stops the round.
        for j in range(size):
            if fabs(features[j]) > LARGEST_FEATURE:
                features[j] = NAN
        return features


cdef object whitening_of(gram):
    if not np.isfinite(gram).all():
        raise ValueError("the kernel is not finite on the landmarks")
    values, vectors = np.linalg.eigh(gram)
    if values.min() < -1e-6 * np.abs(values).max():
        raise ValueError("the kernel is not positive semi-definite on the landmarks")
    kept = values > 1e-12 * values.max()
    return vectors * kept / np.sqrt(np.where(kept, values, 1.0))
