import pytest

pytest.register_assert_rewrite("harness", "fault_cases")

from harness import VARVE, Table  # noqa: E402


def pytest_sessionstart():
    if not VARVE.is_file():
        raise pytest.UsageError(f"{VARVE} does not exist: run make, or set VARVE to the command")


@pytest.fixture
def t(tmp_path):
    """A table that does not exist yet."""
    return Table(tmp_path / "t")
