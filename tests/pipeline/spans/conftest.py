"""A script in each form that pklatency reads."""

import pytest

from span_script import Script


@pytest.fixture(params=["text", "samples", "segments"])
def script(request):
    """In the last form every record is in a segment of its own."""
    return Script(request.param)


@pytest.fixture(params=["samples", "segments"])
def recorded(request):
    return Script(request.param)
