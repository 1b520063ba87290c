"""The seccomp filter that keeps a process from the user's Unix sockets, and within its limits.

A socket in a read-only folder can still be connected to, and behind it may be a database, Docker
or the desktop. So the only sockets allowed are those of the sandbox's own empty network, and
pairs that are connected to each other. Also refused are the user's keyring, and the ways to hold
memory that belongs to no process and no folder, where nothing would count it.
"""

import errno
import platform
import struct

from tapelab.sandbox.launch import NoSandbox

# For each processor: the kernel's code for it, and its numbers for `socket` and `socketpair`.
_PROCESSORS = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
_REFUSED = {  # by their numbers on those two processors
    "io_uring_setup": (425, 425),  # a ring can open sockets by itself
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "mount": (165, 40),
    "fsopen": (430, 430),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
}
_X32_CALLS = 0x40000000  # the same calls under other numbers
_INET, _INET6, _STREAM, _TYPE_BITS = 2, 10, 1, 0xF

# Classic BPF, and the offsets of the fields of `struct seccomp_data`.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _PROCESSOR, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EACCES


def call_filter() -> bytes:
    if platform.machine() not in _PROCESSORS:
        raise NoSandbox(f"The sandbox runs on x86-64 and ARM64, and not on {platform.machine()}.")
    processor, socket, socketpair = _PROCESSORS[platform.machine()]
    column = list(_PROCESSORS).index(platform.machine())
    # Each row has a label, an instruction, its operand, and where to go if true and if false.
    rows = [
        ("", _LOAD, _PROCESSOR, "", ""),
        ("", _IF_EQUAL, processor, "", "refuse"),
        ("", _LOAD, _CALL, "", ""),
        ("", _IF_AT_LEAST, _X32_CALLS, "refuse", ""),
        *[("", _IF_EQUAL, numbers[column], "refuse", "") for numbers in _REFUSED.values()],
        ("", _IF_EQUAL, socketpair, "pair", ""),
        ("", _IF_EQUAL, socket, "", "allow"),
        ("", _LOAD, _FIRST_ARGUMENT, "", ""),
        ("", _IF_EQUAL, _INET, "allow", ""),
        ("", _IF_EQUAL, _INET6, "allow", "refuse"),
        ("pair", _LOAD, _SECOND_ARGUMENT, "", ""),
        ("", _AND, _TYPE_BITS, "", ""),
        ("", _IF_EQUAL, _STREAM, "allow", "refuse"),  # a datagram can be sent to any address
        ("allow", _RETURN, _ALLOW, "", ""),
        ("refuse", _RETURN, _REFUSE, "", ""),
    ]
    labels = [row[0] for row in rows]
    return b"".join(
        struct.pack("HBBI", code, *(labels.index(to) - i - 1 if to else 0 for to in jumps), operand)
        for i, (_, code, operand, *jumps) in enumerate(rows)
    )
