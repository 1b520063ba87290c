"""How a check in one process uses a student's objects in another.

Plain values and tensors are copied. Any other object stays where it is, and the other process
gets a stand-in that forwards to it. All that the student's process sends is JSON, and whatever it
says there, it could as well have said by returning it.
"""
