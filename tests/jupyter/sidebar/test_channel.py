"""What a real kernel sends, as a front end hears it."""

import json

import ipykernel
import pytest
from jupyter_client.manager import run_kernel

from support.shell import unpacked
from tapelab.jupyter.sidebar.channel import TARGET
from tapelab.jupyter.sidebar.summary import ROWS_WITH_HEAT_MAPS

PATIENCE = 120
MANY = """
vs = [tf.Variable(tf.ones([20, 20])) for _ in range(1000)]
with tf.GradientTape() as tape:
    y = tf.add_n([tf.reduce_sum(v * v) for v in vs])
gs = tape.gradient(y, vs)
"""
# The kernel's clock gains a sixteenth of a second at each step, and at no other time.
TRAINING = """
from unittest.mock import patch
step, x = 0, tf.Variable(0.0)
clock = lambda: 1e12 + step / 16
with (
    patch("tapelab.jupyter.sidebar.service.monotonic", clock),
    patch("tapelab.jupyter.sidebar.watcher.monotonic", clock),
):
    for step in range(160):
        with tf.GradientTape() as tape:
            y = -x
        x.assign_sub(tape.gradient(y, x))
"""


class FrontEnd:
    def __init__(self, client):
        self.client = client

    def run(self, code):
        return self._updates(self.client.execute(code))

    def ask(self, request, target=TARGET):
        reply = self.client.comm_info(target, reply=True, timeout=PATIENCE)
        (comm,) = reply["content"]["comms"]
        message = self.client.session.msg("comm_msg", {"comm_id": comm, "data": request})
        self.client.shell_channel.send(message)
        return self._updates(message["header"]["msg_id"])

    def _updates(self, request_id):
        updates = []
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            content = message["content"]
            assert message["msg_type"] not in ("error", "stream"), content
            if message["msg_type"] == "comm_msg" and TARGET in content["data"]:
                updates.append(content["data"][TARGET])
            is_ours = message["parent_header"].get("msg_id") == request_id
            if is_ours and content.get("execution_state") == "idle":
                return updates


@pytest.fixture(scope="module")
def client():
    with run_kernel(startup_timeout=PATIENCE) as client:
        yield client


@pytest.fixture
def front_end(client):
    front_end = FrontEnd(client)
    front_end.run("%reset -f\n%reload_ext tapelab\nfrom tapelab import tf")
    front_end.ask({"showing": True})
    return front_end


@pytest.mark.skipif(ipykernel.version_info < (7,), reason="subshells came with ipykernel 7")
def test_a_request_is_answered_after_the_subshell_of_the_last_update_is_gone(front_end, client):
    def control(kind, content):
        client.control_channel.send(client.session.msg(kind, content))
        return client.get_control_msg(timeout=PATIENCE)["content"]

    subshell = {"subshell_id": control("create_subshell_request", {})["subshell_id"]}
    code = "v = tf.Variable(1.0)\nwith tf.GradientTape() as tape:\n    y = v * v"
    request = client.session.msg("execute_request", {"code": code, "silent": False})
    request["header"] |= subshell
    client.shell_channel.send(request)
    assert front_end._updates(request["header"]["msg_id"])
    client.get_shell_msg(timeout=PATIENCE)
    control("delete_subshell_request", subshell)
    (update,) = front_end.ask({})
    assert [row["name"] for row in update["rows"]] == ["v"]


def test_nothing_is_sent_while_the_panel_is_closed(front_end):
    assert front_end.ask({"showing": False}) == []
    assert front_end.run(TRAINING) == []
    (update,) = front_end.ask({"showing": True})
    assert update["whole"]
    assert [row["value"]["text"] for row in update["rows"]] == ["160"]


def test_only_changes_travel(front_end):
    front_end.run(MANY)
    assert front_end.run("1 + 1") == []
    (update,) = front_end.run("vs[500].assign_add(gs[500]); del vs[-1]")
    assert [row["name"] for row in update["rows"]] == ["vs[500]"]
    assert len(update["gone"]) == 1
    assert len(json.dumps(update)) < 1000


def test_a_newcomer_gets_everything_and_heat_maps_on_request(front_end):
    front_end.run(MANY)
    (update,) = front_end.ask({})
    assert update["whole"]
    assert len(update["rows"]) == 1000
    assert sum(row["value"]["tensor"] is not None for row in update["rows"]) == ROWS_WITH_HEAT_MAPS
    (opened,) = front_end.ask({"open": update["rows"][-1]["id"]})
    (row,) = opened["rows"]
    assert set(unpacked(row["gradient"]["tensor"]["grid"]["cells"])) == {2}


def test_a_loop_of_ten_seconds_sends_a_few_updates_a_second(front_end):
    updates = front_end.run(TRAINING)
    values = [float(row["value"]["text"]) for update in updates for row in update["rows"]]
    assert 30 <= len(updates) <= 42
    assert values == sorted(values)
    assert values[-1] == 160


def test_numbers_that_json_lacks_travel_as_text(front_end):
    updates = front_end.run("%%tape\nx = tf.Variable([float('nan'), 1e39])\ny = x * x")
    row = [row for update in updates for row in update["rows"]][-1]
    assert (row["value"]["text"], row["gradient"]["norm"]) == ("[NaN, inf]", "NaN")
    json.dumps(updates, allow_nan=False)


def test_training_in_a_widgets_callback_is_sent(front_end):
    front_end.run("""
from tapelab.jupyter.front_ends import unannounced_comm
x, button = tf.Variable(3.0), unannounced_comm(get_ipython().kernel, "button")
get_ipython().kernel.comm_manager.register_comm(button)
def train(message):
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(y, x)
button.on_msg(train)""")
    updates = front_end.ask({}, target="button")
    assert [row for update in updates for row in update["rows"]][-1]["gradient"]["text"] == "6"


def test_unloading_says_so_and_leaves_no_comm(front_end, client):
    assert front_end.run("%unload_ext tapelab") == [{"version": 1, "loaded": False}]
    assert client.comm_info(TARGET, reply=True, timeout=PATIENCE)["content"]["comms"] == {}
