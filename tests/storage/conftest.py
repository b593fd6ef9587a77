import shutil

import pytest

from tests.s3 import bucket  # noqa: F401


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    folder = request.getfixturevalue("bucket") + f"/{tmp_path.name}" if request.param == "s3" else tmp_path
    return f"{folder}/out.zarr"


@pytest.fixture
def copy(pristine, tmp_path):
    """A copy of the store that the test's own module provides as `pristine`."""
    return shutil.copytree(pristine, tmp_path / "out.zarr")
