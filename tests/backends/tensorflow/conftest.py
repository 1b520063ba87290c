import os

import pytest

from support.shell import TENSORFLOW, Shell

# TensorFlow decides this by the make of the CPU. The recorded answers were given with it on:
# without it, a dilated convolution has no gradient.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"


@pytest.fixture
def shell():
    """On real TensorFlow. No test imports that at collection, so that `make quick` need not."""
    shell = Shell(TENSORFLOW)
    yield shell
    shell.close()
