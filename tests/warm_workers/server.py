"""`python -m tests.warm_workers.server MODULE...`: fork a Ray worker for each connection, until the input closes."""

import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading
import traceback


def serve(modules):
    gc.disable()
    for module in modules:
        pkgutil.resolve_name(module)
    if builder := sys.modules.get("deepspeed.ops.op_builder.builder"):
        # It starts another Python to ask, and keeps the answer.
        builder._cpu_info()
    # A collection in a child would otherwise copy every page.
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(os.environ["WARM_WORKERS"], family=socket.AF_UNIX)
    print("ready", flush=True)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as stand_in:
            if os.fork() == 0:
                try:
                    listener.close()
                    become_worker(stand_in)
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(0)
    os._exit(0)


def become_worker(stand_in):
    # The raylet signals the process group of a worker that has died.
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(socket.recv_fds(stand_in, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    folder, environment, sys.argv = json.loads(stand_in.makefile().readline())
    threading.Thread(target=end_with, args=[stand_in], daemon=True).start()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # Workers that drew the same numbers would hide a missing seed.
    sys.modules["numpy"].random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    runpy.run_path(sys.argv[0], run_name="__main__")


def end_with(stand_in):
    try:
        stand_in.recv(1)
    finally:
        os._exit(1)


if __name__ == "__main__":
    serve(sys.argv[1:])
