"""A question from the inspector, asked on a thread of its own, leaves a running cell alone."""

import threading

from tapelab.jupyter.magic import TapeMagics

RECORDED = """%%tape
x = tf.Variable(3.0)
h = tf.custom_gradient(lambda x: (x * x, lambda g: print("rule") or g * np.random.rand()))(x)
y = h * 2
z = y * h"""
LOOP = """
np.random.seed(0)
draws = []
for i in range(300):
    print(i)
    draws.append(np.random.rand())
    pause()"""


def asker(shell):
    shell.run(RECORDED)
    outputs = shell.ipython.magics_manager.registry[TapeMagics.__name__].outputs
    (token,) = outputs._recordings
    number = {value["symbol"]: int(key) for key, value in shell.scene["content"]["values"].items()}
    return lambda target: outputs.answer({"live": token, "scene": 0, "target": number[target]})


def test_questions_during_a_loop_cost_it_no_lines_and_no_draws(shell):
    ask, replies = asker(shell), []
    shell.names["pause"] = lambda: None
    shell.run(LOOP)
    undisturbed = shell.printed, shell.names["draws"]
    threads = []

    def pause():
        threads.append(threading.Thread(target=lambda: replies.extend([ask("y"), ask("z")])))
        threads[-1].start()
        threads[-1].join(0.0005)

    shell.names.update(pause=pause, threads=threads)
    shell.run(f"{LOOP}\nfor thread in threads:\n    thread.join()")
    assert (shell.printed, shell.names["draws"]) == undisturbed
    # The rule's answer for z was recorded. For y it would have to be called.
    refusals = [reply["refusal"] for reply in replies if "content" not in reply]
    assert len(refusals) == 300 == len(replies) - 300 and "Ask again" in refusals[0]


def test_between_cells_the_same_question_is_answered(shell):
    ask, replies = asker(shell), []
    thread = threading.Thread(target=lambda: replies.append(ask("y")))
    thread.start()
    thread.join()
    assert "content" in replies[0]
