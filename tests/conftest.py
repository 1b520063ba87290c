import pytest

from support.shell import Shell

pytest.register_assert_rewrite("corpus.labels", "support.truth")


@pytest.fixture
def shell():
    shell = Shell()
    yield shell
    shell.close()
