from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables, which are other people's and so live outside the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public tables are not in ../shared")
    return SHARED
