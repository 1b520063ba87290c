"""The child process that runs Graphviz: a line of jobs in, a line out for each.

It is run as a script and imports nothing of tapelab, so that it starts quickly.
"""

import base64
import json
import sys


def serve() -> None:
    try:
        import pygraphviz
    except ImportError:  # also when its wheel finds a system library missing
        print(json.dumps({"missing": True}), flush=True)
        return
    for dot, form in (job for line in sys.stdin for job in json.loads(line)):
        graph = pygraphviz.AGraph(string=dot)
        drawn = graph.draw(format=form, prog="dot")
        graph.close()
        print(json.dumps({"drawn": base64.b64encode(drawn).decode()}), flush=True)


if __name__ == "__main__":
    serve()
