"""Every call and command line that a release took is still taken, with the same defaults."""

import json

import public_surface
import pytest
from stored import VERSIONS, every_version, files

# All that has become public since the last archive. Whatever is listed here stays supported.
ADDED = set()
# The defaults that 2.0.0 changed in FLH, AFLH and Bank, with upgrade steps in the changelog.
NEW_DEFAULTS = {
    ("warm_start", "False"): "None",
    ("retire", "'drop'"): "'hand_over'",
    ("lockstep", "False"): "True",
}


def released(version, name):
    return json.loads(files(version)[f"{name}.json"])


def breaks(before, now):
    """Return whether some call with the parameters `before` would change under those of `now`."""
    if before is None or now is None:
        return before != now
    # A parameter that was required may gain a default.
    required = [parameter[0] for parameter in before if parameter[2] is None]
    now = [[name, kind, None if name in required else default] for name, kind, default in now]
    by_position = [parameter for parameter in before if "POSITIONAL" in parameter[1]]
    return (
        now[: len(by_position)] != by_position
        or any(parameter not in now for parameter in before)
        or any(parameter[2] is None for parameter in now if parameter not in before)
    )


@every_version
def test_no_signature_has_changed(version):
    now = public_surface.signatures()
    before = released(version, "signatures")
    for name in [name for name in before if version < 3 and name.endswith(("FLH", "Bank"))]:
        for parameter in before[name]:
            parameter[2] = NEW_DEFAULTS.get((parameter[0], parameter[2]), parameter[2])
    assert [name for name in before if name not in now or breaks(before[name], now[name])] == []


@every_version
def test_no_flag_has_changed(version):
    now = public_surface.flags()
    for flag, before in released(version, "flags").items():
        assert set(before["choices"]) <= set(now[flag]["choices"]), flag
        assert now[flag] | {"choices": before["choices"]} == before, flag


def test_nothing_becomes_public_by_accident():
    def names(signatures, flags):
        arguments = {f"{name}({p[0]}=)" for name in signatures for p in signatures[name] or ()}
        choices = {f"{flag} {choice}" for flag in flags for choice in flags[flag]["choices"]}
        return {*signatures, *arguments, *flags, *choices}

    before = names(released(VERSIONS[-1], "signatures"), released(VERSIONS[-1], "flags"))
    assert names(public_surface.signatures(), public_surface.flags()) - before == ADDED


DIM, DELAY = ["dim", "POSITIONAL_OR_KEYWORD", None], ["delay", "KEYWORD_ONLY", "0"]


@pytest.mark.parametrize(
    ("now", "is_a_break"),
    [
        ([DIM, DELAY], False),
        ([[*DIM[:2], "1"], DELAY], False),
        ([DIM, [*DELAY[:2], None]], True),
        ([DIM, ["level", "KEYWORD_ONLY", "0.9"], DELAY], False),
        ([DIM, DELAY, ["level", "KEYWORD_ONLY", None]], True),
        ([["size", *DIM[1:]], DELAY], True),
        ([["size", DIM[1], "1"], DIM, DELAY], True),
        ([DIM, [*DELAY[:2], "1"]], True),
        ([DIM], True),
        (None, True),
    ],
)
def test_what_counts_as_a_break(now, is_a_break):
    assert breaks([DIM, DELAY], now) == is_a_break
