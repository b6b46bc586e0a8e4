# The round of every composed model: a schedule, a pool, a loss and a weighting rule.
#
# It is written once, in `mix`, `learn_round` and `turn_over`. Their `fusion` is a constant. If it
# is UNFUSED, each stage asks a part of any type. Otherwise the type is known, and its code inlines.
# They are functions, since an inline method is also compiled on its own, without the constant.

cdef enum Learner:
    BY_OGD
    BY_ONS
    BY_RIDGE


cdef class Mixture(Ensemble):
    cdef double* warm_point  # NULL without warm starts
    # A newborn at the others' mean leaves that mean as it is, so AFLH plays the newborn's point.
    cdef bint plays_warm_point
    cdef Learner learner  # if it is fused

    def __init__(
        self, Store store, Schedule schedule, Pool pool, Loss loss, Weights weights, dim, warm_start
    ):
        if warm_start:
            self.warm_point = store.doubles(pool.size, new_row(pool.origin, pool.size))
            self.plays_warm_point = type(schedule) is PrunedHistory
        super().__init__(store, schedule, pool, loss, weights, dim)
        if type(pool) is Ridge or type(pool) is VAW and (<VAW>pool).features is None:
            self.has_covariance = True
            self.uncertainty = Uncertainty(
                self, (<LeastSquaresPool>pool).factors, (<LeastSquaresPool>pool).noise
            )

    cdef int forecast(self, const double* x) except -1 nogil:
        self.round.x = x
        return mix(self, &self.round, UNFUSED)

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        self.take_label(row)
        return learn_round(self, &self.round, UNFUSED, loss)

    cdef int resolve(self, const Row* row) except -1 nogil:
        cdef double loss
        self.weights.allow_for(row.waiting)
        return self.step(row, NULL, &loss)

    cdef int load(self, dict state) except -1:
        Ensemble.load(self, state)
        if self.plays_warm_point and self.shape.inputs == 0:
            # The newborn has the very bits of the play, unless the state is from a cold start.
            points, mean = state["point"], self.coef()
            newborn = points[state["born"].argmax()]
            with np.errstate(all="ignore"):  # A pickle may hold a model that has diverged.
                is_warm = abs(newborn - mean).max() <= 1e-12 * abs(points).max()
            borrowed_array(self.warm_point, self.pool.size)[:] = newborn if is_warm else mean
        return 0


cdef inline int mix(Mixture m, Round* r, int fusion) except -1 nogil:
    if fusion & TRACKING or not fusion and m.shape.inputs == 0:
        if not fusion & LONE and m.plays_warm_point:
            copy_few(r.size, m.warm_point, r.play)
        else:
            mix_points(m, r, fusion, r.play)
        return 0
    propose(m, r, fusion)
    m.play_score(mix_scores(m, r, fusion))
    r.play[0] = m.round.play[0]  # A fused round has its own, in a register.
    return 0


cdef inline int learn_round(Mixture m, Round* r, int fusion, double* loss) except -1 nogil:
    if not has_bounded_losses(m, r, fusion):
        m.refuse_loss()
    loss[0] = r.play_loss
    if r.weight > 0:
        teach(m, r, fusion)
    reweight_experts(m, r, fusion)
    turn_over(m, r, fusion)
    return 0


cdef inline void turn_over(Mixture m, Round* r, int fusion) noexcept nogil:
    cdef Turnover change = next_turnover(m, r, fusion)
    cdef const double* start = m.pool.origin
    m.round.number = r.number = r.number + 1
    if change.newborn == NOBODY:
        return
    cdef Weight newborn = retire_expert(m, change, fusion)
    if m.warm_point != NULL:
        m.weights.weights.set(change.newborn, 0.0)  # An expert that retires has no part in it.
        mix_points(m, r, fusion, m.warm_point)
        start = m.warm_point
    m.register_birth(change.newborn)
    admit_expert(m, r, change.newborn, newborn, start, fusion)


# The stages

cdef inline void mix_points(Mixture m, const Round* r, int fusion, double* out) noexcept nogil:
    cdef const vec* weights = m.weights.weights.data
    if fusion & LONE:
        first_lanes(r.size, r.points, out)
    elif fusion:
        sized_means(r.size, r.part, weights, 1.0 / m.weights.total(), r.points, out)
    else:
        m.read_coef(out)


cdef inline int propose(Mixture m, Round* r, int fusion) except -1 nogil:
    if not fusion:
        return m.pool.propose(r)
    sized_scores(r.size, r.part, r.points, r.x, r.fits)
    clip_fits(r, m.pool.limit)
    return 0


cdef inline double mix_scores(Mixture m, const Round* r, int fusion) noexcept nogil:
    if fusion & LONE:
        return first_lane(r.scores[0])
    return m.weights.mean_of(r, r.scores) if fusion else m.weights.mix_scores(r)


cdef inline bint has_bounded_losses(Mixture m, Round* r, int fusion) except -1 nogil:
    """Find the losses and gradients. OGD finds its squared distances as it learns."""
    cdef vec totals
    if fusion & REGRESSION:
        totals = (<ScoreLoss>m.loss).losses(r)
        if all_at_most(totals, splat(LARGEST_LOSS * (1.0 / LANES))):
            return True
        return lane_sum(totals) <= LARGEST_LOSS
    if fusion & TRACKING:
        (<SquaredDistance>m.loss).observe(r)
        if (<OGD>m.pool).stays_safe_after(r.weight):
            return True
        m.round.y = r.y
    return m.loss.evaluate(&m.round) <= LARGEST_LOSS


cdef inline int teach(Mixture m, Round* r, int fusion) except -1 nogil:
    if not fusion:
        return m.pool.learn(r)
    if fusion & TRACKING or m.learner == BY_OGD:
        descend_all(r.size, <OGD>m.pool, r, AWAY if fusion & TRACKING else ALONG)
        (<OGD>m.pool).confine(r)
        return 0
    (<SecondOrderPool>m.pool).fade(r)
    if m.learner == BY_ONS:
        (<ONS>m.pool).set_steps(r)
    else:
        set_least_squares_steps(r)
    (<SecondOrderPool>m.pool).absorb(r, r.x, r.points, fusion)
    if m.learner == BY_ONS:
        (<ONS>m.pool).project(r)
    else:
        (<Ridge>m.pool).learn_noise(r)
    return 0


cdef inline void reweight_experts(Mixture m, const Round* r, int fusion) noexcept nogil:
    if fusion & PRUNED:
        (<ExponentialWeights>m.weights).update_few(r, &m.round)
    elif not fusion:
        m.weights.update(r)


cdef inline Turnover next_turnover(Mixture m, const Round* r, int fusion) noexcept nogil:
    if fusion & PRUNED:
        return (<PrunedHistory>m.schedule).turnover(r.number, r.live)
    if fusion & LONE:
        return Turnover(NOBODY, NOBODY, NOBODY)
    return m.schedule.after(r.number, r.live)


cdef inline Weight retire_expert(Mixture m, Turnover change, int fusion) noexcept nogil:
    if fusion:
        return (<ExponentialWeights>m.weights).retire_inline(&m.round, change)
    return m.weights.retire(&m.round, change)


cdef inline void admit_expert(
    Mixture m, const Round* r, Py_ssize_t slot, Weight newborn, const double* start, int fusion
) noexcept nogil:
    if not fusion:
        m.weights.admit(r, slot, newborn)
        m.pool.reset(slot, start)
        return
    (<ExponentialWeights>m.weights).admit_inline(&m.round, slot, newborn)
    if fusion & TRACKING or m.learner == BY_OGD:
        (<OGD>m.pool).reset_sized(r.size, slot, start)
    else:
        (<SecondOrderPool>m.pool).reset_sized(r.size, slot, start)
        if m.learner == BY_RIDGE:
            clear_errors((<Ridge>m.pool).noise, slot, -r.size)
