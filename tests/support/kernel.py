"""A real kernel, and the requests that each front end would send it."""

from jupyter_client.manager import start_new_kernel

from tapelab.jupyter.sidebar.channel import TARGET

# What each puts in a request's metadata, for a cell of a given id.
FRONT_ENDS = {
    "jupyter": lambda key: {"cellId": key},
    "colab": lambda key: {"colab": {"cell_id": key}},
    "vscode": lambda key: {"cellId": f"vscode-notebook-cell:/a.ipynb#{key}"},
}
# The part of google.colab.output that tapelab uses, and Colab's handler for import errors.
AS_IN_COLAB = """
import sys, types
callbacks = {}
sys.modules["google.colab.output"] = types.ModuleType("google.colab.output")
sys.modules["google.colab.output"].register_callback = callbacks.__setitem__
get_ipython().set_custom_exc((ImportError,), lambda *_, **__: print("Try pip."))
"""


class Kernel:
    def __init__(self, front_end="jupyter"):
        self.manager, self.client = start_new_kernel(startup_timeout=120)
        self._metadata = FRONT_ENDS[front_end]
        if front_end == "colab":
            self.run(AS_IN_COLAB)

    def run(self, cell, key=None):
        """The cell's outputs. Without a `key`, equal texts are one cell."""
        request = {"code": cell, "silent": False, "stop_on_error": False}
        metadata = self._metadata(key or cell)
        message = self.client.session.msg("execute_request", request, metadata=metadata)
        self.client.shell_channel.send(message)
        outputs = []
        while True:
            heard = self.client.get_iopub_msg(timeout=120)
            if heard["parent_header"].get("msg_id") != message["header"]["msg_id"]:
                continue
            if heard["content"].get("execution_state") == "idle":
                return outputs
            if heard["msg_type"] in ("stream", "display_data", "execute_result", "error"):
                outputs.append(heard["content"])

    def greet_as_lab_extension(self):
        (comm,) = self.client.comm_info(TARGET, reply=True, timeout=120)["content"]["comms"]
        message = self.client.session.msg("comm_msg", {"comm_id": comm, "data": {}})
        self.client.shell_channel.send(message)

    def start_debugger(self):
        """As JupyterLab's switch does."""
        for number, command in enumerate(["initialize", "attach", "configurationDone"]):
            arguments = {"adapterID": "python"} if command == "initialize" else {}
            request = {"type": "request", "seq": number, "command": command, "arguments": arguments}
            self.client.control_channel.send(self.client.session.msg("debug_request", request))
            assert self.client.get_control_msg(timeout=120)["content"]["success"]

    def printed(self, cell):
        return "".join(output["text"] for output in self.run(cell))

    def call_from_colab(self, name, question):
        """As `google.colab.kernel.invokeFunction` does."""
        (result,) = self.run(f"callbacks[{name!r}]({question!r})")
        return result

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)
