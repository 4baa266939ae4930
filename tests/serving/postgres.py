"""A real PostgreSQL server, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.processes import free_port, wait_for


def _answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@contextmanager
def postgres_server():
    if not shutil.which("postgres"):
        pytest.skip("needs PostgreSQL's server")
    programs, port = Path(shutil.which("postgres")).resolve().parent, free_port()
    with tempfile.TemporaryDirectory(prefix="negotiation-postgres-") as folder:
        # It refuses to run as root.
        options = {"cwd": folder, "stdout": subprocess.DEVNULL} | ({} if os.geteuid() else {"user": "nobody"})
        if "user" in options:
            shutil.chown(folder, "nobody")
        made = [
            programs / "initdb",
            "-D",
            folder,
            "-U",
            "tester",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run(made, check=True, **options)
        command = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
            try:
                wait_for(lambda: _answers(f"postgresql://tester@127.0.0.1:{port}/postgres"), 60)
                yield f"postgresql://tester@127.0.0.1:{port}"
            finally:
                server.send_signal(signal.SIGINT)
