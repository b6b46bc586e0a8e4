# Experts that a user writes in Python. The pool's tables hold only what they predict.

cdef const double PORTFOLIO_TOLERANCE = 1e-6


@cython.final
cdef class CustomExpert:
    cdef object instance
    cdef object predict, update  # its bound methods, which are quicker to call than to look up
    cdef int64_t born
    cdef Py_ssize_t slot
    cdef object __weakref__


# Each model's first expert, by the id of its instance, to notice one that two models are given.
FIRST_EXPERTS = weakref.WeakValueDictionary()


@cython.final
cdef class CustomPool(Pool):
    """An expert is made when it is first needed, so that a factory that fails changes nothing.

    Unlike any other `learn`, one that fails here has changed the experts that it had reached.
    """

    cdef object factory
    cdef list experts  # oldest first
    cdef int64_t populated  # the last round whose newborn, if it has one, was made
    cdef object weight_parameter  # whether `update` has one, or None until that matters

    cdef int64_t predicted  # the round whose predictions for `features` the pool holds, or 0
    cdef object features
    cdef double* prediction  # of one expert

    # From the mixture.
    cdef const Round* round
    cdef ExpertTable born
    cdef Shape shape
    cdef Loss loss

    def __init__(self, Store store, size, factory):
        super().__init__(store, size)
        self.factory, self.experts, self.prediction = factory, [], store.doubles(size)
        self.is_parametric = False

    cdef int propose(self, Round* r) except -1 nogil:
        with gil:
            return self.collect_predictions(r.x)

    cdef int learn(self, Round* r) except -1 nogil:
        self.predicted = 0
        with gil:
            return self.update_experts(r)

    cdef int collect_predictions(self, const double* x) except -1:
        """Ask each expert once for a row, so that it is judged by the prediction that was mixed."""
        cdef Py_ssize_t inputs = self.shape.inputs
        cdef CustomExpert expert = None
        if self.predicted == self.round.number and (
            inputs == 0 or memcmp(x, data_of(self.features), inputs * sizeof(double)) == 0
        ):
            return 0
        self.predicted = 0
        self.populate()
        features = self.features = read_only_row(x, inputs) if inputs else None
        cdef ExpertTable table = self.scores if inputs else self.points
        cdef bint is_plain = self.shape.outputs == 1 and not self.loss.family.limits_labels
        cdef bint is_calling = False
        cdef double number
        try:
            for entry in self.experts:
                expert, is_calling = <CustomExpert>entry, True
                value = expert.predict(features) if inputs else expert.predict()
                is_calling = False
                if is_plain and read_number(value, &number) and fabs(number) <= LARGEST_INPUT:
                    table.set_quietly(expert.slot, number)
                else:
                    self.read_prediction(expert, value)
                    table.put(expert.slot, self.prediction)
        except Exception as error:
            if is_calling:
                raise self.failure("predict", expert.born, error) from error
            raise
        self.predicted = self.round.number
        return 0

    cdef int read_prediction(self, CustomExpert expert, value) except -1:
        cdef Py_ssize_t size = self.shape.outputs
        cdef double* p = self.prediction
        if not read_row(value, size, p):
            shape = () if size == 1 and getattr(value, "shape", ()) != (1,) else (size,)
            array = returned_array(value, shape, self.naming("prediction", expert.born))
            memcpy(p, data_of(array), size * sizeof(double))
        if not all_in_range(p, size):
            self.refuse_prediction(expert, value, "finite, and at most 1e30 in magnitude")
        if self.loss.family.has_link:
            if not 0.0 <= p[0] <= 1.0:
                self.refuse_prediction(expert, value, "a probability")
            p[0] = clipped(log(p[0]) - log1p(-p[0]), LARGEST_LOG_ODDS)
        elif type(self.loss) is LogWealth and not is_portfolio(p, size):
            self.refuse_prediction(expert, value, "a portfolio: shares of 0 or more that sum to 1")
        return 0

    cdef int update_experts(self, const Round* r) except -1:
        cdef CustomExpert expert = None
        cdef bint has_features = self.shape.inputs > 0
        features = self.features
        label = r.y[0] if self.shape.observed == 1 else read_only_row(r.y, self.shape.observed)
        weight = None if r.weight == 1.0 else r.weight
        try:
            for entry in self.experts:
                expert = <CustomExpert>entry
                if weight is not None:
                    expert.update(*((features, label) if has_features else (label,)), weight=weight)
                elif has_features:
                    expert.update(features, label)
                else:
                    expert.update(label)
        except Exception as error:
            raise self.failure("update", expert.born, error) from error
        return 0

    cdef bint takes_weights(self) noexcept:
        if self.weight_parameter is None:
            try:
                self.populate()
                signature = signature_of((<CustomExpert>self.experts[0]).update)
            except BaseException as error:
                # No exception can leave here. The round will meet the same one.
                if isinstance(error, KeyboardInterrupt):
                    PyErr_SetInterrupt()
                return True
            self.weight_parameter = "weight" in signature.parameters
        return self.weight_parameter

    # Births and retirements

    cdef int populate(self) except -1:
        cdef Py_ssize_t slot
        if self.populated < self.round.number:
            for slot in range(self.round.live):
                if self.born.get(slot) == self.round.number:
                    newborn = self.make_expert(slot)
                    self.drop_retired()
                    self.experts.append(newborn)
            self.populated = self.round.number
        return 0

    cdef CustomExpert make_expert(self, Py_ssize_t slot):
        try:
            instance = self.factory()
        except Exception as error:
            raise self.failure("factory", self.round.number, error) from error
        cdef Py_ssize_t count = len(self.experts)
        if (
            instance is (<CustomExpert>self.experts[count - 1]).instance if count
            else id(instance) in FIRST_EXPERTS
        ):
            raise ValueError(
                f"the factory returned the same object again in round {self.round.number}, but "
                "each expert must be a new one: give a class, or a function that calls one"
            )
        expert = self.seated(instance, slot)
        if count == 0:
            FIRST_EXPERTS[id(instance)] = expert
        return expert

    cdef CustomExpert seated(self, instance, Py_ssize_t slot):
        cdef CustomExpert expert = CustomExpert.__new__(CustomExpert)
        expert.instance, expert.slot, expert.born = instance, slot, <int64_t>self.born.get(slot)
        expert.predict = getattr(instance, "predict", None)
        expert.update = getattr(instance, "update", None)
        if not (callable(expert.predict) and callable(expert.update)):
            raise TypeError(
                f"the expert born in round {expert.born} needs the methods predict and update, "
                f"but the factory returned {instance!r:.80}"
            )
        return expert

    cdef int drop_retired(self) except -1:
        """A round retires at most one expert, and the newborn has taken its slot."""
        cdef Py_ssize_t index
        cdef CustomExpert expert
        for index in range(len(self.experts)):
            expert = <CustomExpert>self.experts[index]
            if self.born.get(expert.slot) != expert.born:
                del self.experts[index]
                break
        return 0

    # Errors

    cdef str naming(self, str what, int64_t born):
        return f"the {what} in round {self.round.number} of the expert born in round {born}"

    cdef object failure(self, str call, int64_t born, error):
        state = "The model has not changed."
        if call == "update":
            state = (
                "The round is not counted and the weights have not moved, but the experts born "
                "before this one have learned the row."
            )
        return RuntimeError(f"{self.naming(f'call to {call}', born)} raised {error!r}. {state}")

    cdef int refuse_prediction(self, CustomExpert expert, value, str wanted) except -1:
        has_nan = np.isnan(new_row(self.prediction, self.shape.outputs)).any()
        shown = "NaN" if has_nan else f"{value!r:.80}"
        raise ValueError(f"{self.naming('prediction', expert.born)} must be {wanted}, not {shown}")

    cdef object expert_coef(self, Py_ssize_t live):
        cdef CustomExpert expert
        if self.shape.inputs == 0:
            self.collect_predictions(NULL)
            return Pool.expert_coef(self, live)
        self.populate()
        rows = np.empty((live, self.shape.inputs))
        for expert in self.experts:
            coef = getattr(expert.instance, "coef", None)
            if coef is None:
                raise AttributeError(
                    "a model over CustomLearner has coefficients only if its experts have a coef, "
                    f"and the one born in round {expert.born} has none"
                )
            rows[expert.slot] = returned_array(
                coef() if callable(coef) else coef, rows.shape[1:], self.naming("coef", expert.born)
            )
        return rows


cdef inline object read_only_row(const double* numbers, Py_ssize_t size):
    """All experts get the same array, and may keep it, so none may change it."""
    cdef cnp.ndarray row = <cnp.ndarray>new_row(numbers, size)
    cnp.PyArray_CLEARFLAGS(row, cnp.NPY_ARRAY_WRITEABLE)
    return row


cdef bint is_portfolio(const double* shares, Py_ssize_t count) noexcept:
    cdef double total = 0.0
    cdef Py_ssize_t j
    for j in range(count):
        if shares[j] < 0:
            return False
        total += shares[j]
    return fabs(total - 1.0) <= PORTFOLIO_TOLERANCE
