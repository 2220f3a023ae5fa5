"""Fixtures for the tests of networks over time."""

import pytest

from bayeswork.temporal import inference


@pytest.fixture(params=["interface", "unrolled"])
def each_exact_method(request, monkeypatch):
    """Run a test by forward-backward, and by the elimination that only a wide network would otherwise get."""
    if request.param == "unrolled":
        monkeypatch.setattr(inference, "_MIN_STATES_TO_UNROLL", 0)
        monkeypatch.setattr(inference, "_MIN_UNROLLED_SAVING", 0)
