"""Whether anyone has the panel open. While nobody has, nothing is summarised or measured."""

from IPython.core.interactiveshell import InteractiveShell

from tapelab.jupyter.front_ends import client_of, may_have_lab_extension
from tapelab.render.tensor_json import Json


class Panels:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._by_client: dict[str | None, tuple[int, bool]] = {}

    def note(self, message: Json) -> None:
        """Messages are numbered, since one to a subshell overtakes those that wait for a cell."""
        client, data = message["header"]["session"], message["content"]["data"]
        said = data.get("serial", 0), bool(data.get("showing", True))
        if said[0] >= self._by_client.get(client, said)[0]:
            self._by_client[client] = said

    def note_request(self) -> None:
        """During Run All a client's first message waits behind the cells, so assume the most."""
        if may_have_lab_extension(self._shell):
            self._by_client.setdefault(client_of(self._shell), (0, True))

    @property
    def is_any_open(self) -> bool:
        return any(is_open for _, is_open in self._by_client.copy().values())
