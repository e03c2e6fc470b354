"""Fixtures that start servers and processes, and stop them when the test ends."""

import contextlib

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture
def cleanup():
    """An ExitStack that closes after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return harness.Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def mock(cleanup):
    """mock(handler, ...) starts a harness.Mock."""
    return lambda *args, **options: cleanup.enter_context(harness.Mock(*args, **options))


@pytest.fixture
def serve(cleanup):
    """serve("-t", 2) starts a harness.Serve."""
    return lambda *args, **options: cleanup.enter_context(harness.Serve(*args, **options))


@pytest.fixture
def nginx(cleanup, certificates, tmp_path_factory):
    """nginx("location / { ... }", ...) starts a harness.Nginx."""
    return lambda *args, **options: cleanup.enter_context(
        harness.Nginx(tmp_path_factory.mktemp("nginx"), certificates, *args, **options))


@pytest.fixture
def spawn(cleanup):
    """spawn("caddy", "run") starts any command as a harness.Process."""
    return lambda *args, **options: cleanup.enter_context(harness.Process(*args, **options))
