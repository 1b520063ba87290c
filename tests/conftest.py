import pytest

from support.shell import Shell


@pytest.fixture
def shell():
    shell = Shell()
    yield shell
    shell.close()
