import pytest

from tests.demos.ready.images import board_image
from tests.demos.show.conftest import booth  # noqa: F401


@pytest.fixture(scope="session")
def u96_image(tmp_path_factory):
    return board_image(tmp_path_factory.mktemp("u96"), "u96v2")
