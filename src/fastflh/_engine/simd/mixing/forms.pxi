# Which form of the round suits which parts.

cdef dict LEARNERS = {OGD: BY_OGD, ONS: BY_ONS, Ridge: BY_RIDGE}


def new_mixture(
    Store store, Schedule schedule, Pool pool, Loss loss, Weights weights, dim, warm_start, lazy
):
    """Return the fastest form that these parts have. `lazy` is as in FLH."""
    parts = store, schedule, pool, loss, weights, dim, warm_start
    if type(pool) is CustomPool:
        return CustomMixture(*parts)
    mixing, kind = (type(schedule), type(weights)), type(loss)
    # To sleep, an expert must have no negative loss, and no row that can fail or call Python. And
    # its weight alone must say whether it matters, which it does not under Vovk's rule.
    if mixing == (FullHistory, ExponentialWeights):
        if pool.can_replay and isinstance(loss, (ScoreLoss, SquaredDistance)):
            return LazyFLH(*parts, lazy)
    is_lone = mixing == (FixedExperts, LoneWeight)
    if not (type(pool) in LEARNERS and (is_lone or mixing == (PrunedHistory, ExponentialWeights))):
        return Mixture(*parts)
    cdef Mixture mixture
    if isinstance(loss, ScoreLoss) or kind is SquaredDistance and type(pool) is OGD:
        mixture = FusedMixture(*parts)
        mixture.learner, (<FusedMixture>mixture).is_lone = LEARNERS[type(pool)], is_lone
    else:
        mixture = Mixture(*parts)
    mixture.has_lanes = isinstance(loss, (ScoreLoss, SquaredDistance, LogWealth))
    return mixture
