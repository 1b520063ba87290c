import pytest

from support.shell import TENSORFLOW, Shell


@pytest.fixture
def shell():
    """On real TensorFlow. No test imports that at collection, so that `make quick` need not."""
    shell = Shell(TENSORFLOW)
    yield shell
    shell.close()
