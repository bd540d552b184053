from tests.demos.show.conftest import booth  # noqa: F401
