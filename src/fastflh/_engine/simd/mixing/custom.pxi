# A mixture of a user's own experts, which are Python objects in its state.

class BorrowedExperts(list):
    """A model's own instances. Pickling or deep-copying them gives a plain list, of new ones."""

    def __reduce__(self):
        return list, (), None, iter(self)


@cython.final
cdef class CustomMixture(Mixture):
    cdef CustomPool custom

    def __init__(
        self, Store store, Schedule schedule, CustomPool pool, Loss loss, Weights weights, dim,
        warm_start,
    ):
        super().__init__(store, schedule, pool, loss, weights, dim, warm_start)
        self.custom, self.has_custom_experts = pool, True
        pool.round, pool.born, pool.shape, pool.loss = &self.round, self.born, self.shape, loss

    cdef int forecast(self, const double* x) except -1 nogil:
        if self.shape.inputs == 0:  # Other pools' points are always at hand.
            self.pool.propose(&self.round)
        return Mixture.forecast(self, x)

    cdef bint takes_weights(self) noexcept nogil:
        with gil:
            return self.custom.takes_weights()

    cdef object coef(self):
        weights = self.weights.weights.dump(self.round.live)[:, 0]
        return weights / self.weights.total() @ self.expert_coef()

    cdef dict dump(self):
        self.custom.drop_retired()
        instances = BorrowedExperts([(<CustomExpert>own).instance for own in self.custom.experts])
        return {**Mixture.dump(self), "experts": instances}

    cdef int load(self, dict state) except -1:
        instances = state.pop("experts", ())
        if type(instances) is BorrowedExperts:
            instances = deepcopy(instances)
        Mixture.load(self, state)
        born = self.born.dump(self.round.live)[:, 0]
        awaited = len(born) - len(instances)
        if type(instances) is not list or not 0 <= awaited <= (born.max() == self.round.number):
            raise ValueError("the state's experts are not those that its rounds would leave")
        self.custom.experts = [
            self.custom.seated(own, slot) for own, slot in zip(instances, born.argsort())
        ]
        self.custom.populated = self.round.number - awaited
        return 0
