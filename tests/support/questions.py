"""The browser's questions to the kernel, about the Shell's last recording."""

from tapelab.backends.registry import unobserved
from tapelab.render.answers import answer


def ask(shell, **question):
    """`target` and `source` are given by name."""
    numbers = {value["symbol"]: int(n) for n, value in shell.scene["content"]["values"].items()}
    question |= {key: numbers[question[key]] for key in ("target", "source") if key in question}
    with unobserved():
        return answer(
            shell.names["rec"].results.view, {"scene": shell.view["selected"], **question}
        )


def texts(reply, field):
    values = reply["content"]["values"].values()
    return {value["symbol"]: value[field]["text"] for value in values if value.get(field)}
