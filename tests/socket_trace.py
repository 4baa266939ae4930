"""`python -m tests.socket_trace FILE COMMAND...`: note, in strace's notation, each internet address that the command or
any descendant gives to connect, bind, sendto or sendmmsg.

The kernel's seccomp filter reports these calls alone. strace, even with `--seccomp-bpf`, stops each new thread at every
call until it makes a traced one, which for Ray's hundreds of threads cost half as much as the run itself.
"""

import ctypes
import fcntl
import os
import platform
import select
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

SECCOMP, CONNECT, BIND, SENDTO, SENDMMSG = {
    "x86_64": (317, 42, 49, 44, 307),
    "aarch64": (277, 203, 200, 206, 269),
}[platform.machine()]

# From linux/filter.h, linux/seccomp.h and linux/prctl.h.
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
SET_NO_NEW_PRIVS, SET_MODE_FILTER, NEW_LISTENER = 38, 1, 8
RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1
NOTIFICATION, RESPONSE, MMSGHDR = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI"), struct.Struct("QI52x")

# An operation, how many to skip if it holds, how many if not, and its operand.
FILTER = [
    (LOAD, 0, 0, 0),
    (JUMP_IF_EQUAL, 5, 0, CONNECT),
    (JUMP_IF_EQUAL, 4, 0, BIND),
    (JUMP_IF_EQUAL, 3, 0, SENDMMSG),
    (JUMP_IF_EQUAL, 0, 3, SENDTO),
    # The length of its address: every plain `send` is a sendto without one.
    (LOAD, 0, 0, 56),
    (JUMP_IF_EQUAL, 1, 0, 0),
    (RETURN, 0, 0, NOTIFY),
    (RETURN, 0, 0, ALLOW),
]


def filter_this_thread():
    """Returns the descriptor at which its calls, and those of all that it starts, wait."""
    libc = ctypes.CDLL(None, use_errno=True)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in FILTER))
    libc.prctl(SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    program = struct.pack("HP", len(FILTER), ctypes.addressof(code))
    if (listener := libc.syscall(SECCOMP, SET_MODE_FILTER, NEW_LISTENER, program)) < 0:
        raise OSError(ctypes.get_errno(), "seccomp")
    return listener


def addresses_given(thread, call, arguments):
    with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:

        def read(start, length):
            return os.pread(memory.fileno(), length, start)

        if call == SENDMMSG:
            places = MMSGHDR.iter_unpack(read(arguments[1], MMSGHDR.size * (arguments[2] % 2**32)))
        else:
            places = [arguments[4:6] if call == SENDTO else arguments[1:3]]
        return [read(start, length % 2**32) for start, length in places if start]


def notation(address):
    family, port = int.from_bytes(address[:2], sys.byteorder), int.from_bytes(address[2:4])
    if family == socket.AF_INET:
        return f'sin_port=htons({port}), sin_addr=inet_addr("{socket.inet_ntop(family, address[4:8])}")\n'
    if family == socket.AF_INET6:
        return f'sin6_port=htons({port}), inet_pton(AF_INET6, "{socket.inet_ntop(family, address[8:24])}")\n'
    return ""


def note_one_call(listener, trace):
    received = bytearray(NOTIFICATION.size)
    # The caller may have been killed meanwhile, and then its call is never made.
    with suppress(FileNotFoundError, ProcessLookupError):
        fcntl.ioctl(listener, RECEIVE, received)
        ticket, thread, _, call, _, _, *arguments = NOTIFICATION.unpack(received)
        trace.writelines(map(notation, addresses_given(thread, call, arguments)))
        fcntl.ioctl(listener, SEND, RESPONSE.pack(ticket, 0, 0, CONTINUE))


def main(path, *command):
    with ThreadPoolExecutor(1) as thread:
        listener = thread.submit(filter_this_thread).result()
        child = thread.submit(subprocess.Popen, command).result()
    calls = select.poll()
    calls.register(listener, select.POLLIN)
    with Path(path).open("w") as trace:
        # It hangs up once the last descendant is gone.
        while not (events := dict(calls.poll(200)).get(listener, 0)) & select.POLLHUP:
            if events & select.POLLIN:
                note_one_call(listener, trace)
            child.poll()
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
