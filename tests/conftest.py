import pytest

from support.shell import Shell

pytest.register_assert_rewrite("corpus.labels", "support.truth")

# The slowest tests start first, so that neither process is left with a long file at the end.
SLOWEST = ("tests/corpus/test_corpus", "tests/browser", "tests/backends", "tests/against_keras")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(folder) for folder in SLOWEST])


@pytest.fixture
def shell():
    shell = Shell()
    yield shell
    shell.close()
