"""Fixtures that start servers and processes, and stop them when the test ends."""

import contextlib
import signal
import subprocess

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture(autouse=True)
def time_limit():
    """Fails a test that hangs, wherever it does, so that its processes are still ended."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test ran past its time limit"))
    signal.alarm(150)
    yield
    signal.alarm(0)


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


@pytest.fixture
def shim(tmp_path):
    """shim("clock_step", STEP_S=60) builds a library in shims/; gives the `env` that loads it."""
    def build(name, **settings):
        library = tmp_path / f"{name}.so"
        source = harness.ROOT / "tests/e2e/shims" / f"{name}.c"
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, source], check=True)
        return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0",
                **{key: str(value) for key, value in settings.items()}}
    return build
