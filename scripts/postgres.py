#!/usr/bin/env python3
"""Install PostgreSQL with pgvector from conda-forge, and run it on loopback for the tests.

usage: postgres.py start|stop

It lives in a temporary folder that .postgres links to, and .postgres/url is its address.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

HOME = Path(__file__).resolve().parent.parent / ".postgres"
OWNER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


class Cluster:
    """A server with its files in `folder`, which its owner must be able to reach."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, folder / "data"
        if not (folder / "url").exists():
            self._create()
        self.url = (folder / "url").read_text()

    def _run(self, program: str, *args: object, check: bool = True) -> bool:
        command = [HOME.resolve() / "env/bin" / program, "-D", self.data, *map(str, args)]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        return not subprocess.run(command, user=OWNER, cwd="/", check=check, **quiet).returncode

    def _create(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port, password = probe.getsockname()[1], os.urandom(12).hex()
        (self.folder / "password").write_text(password)
        if OWNER:
            shutil.chown(self.folder, OWNER)
        options = "-U tiermem -A scram-sha-256 -E UTF8 --no-locale --no-sync".split()
        self._run("initdb", *options, "--pwfile", self.folder / "password")
        with open(self.data / "postgresql.conf", "a") as settings:
            settings.write(f"port = {port}\nlisten_addresses = '127.0.0.1'\n")
            settings.write("unix_socket_directories = ''\nshared_buffers = 512MB\n")
        (self.folder / "url").write_text(
            f"postgresql://tiermem:{password}@127.0.0.1:{port}/postgres"
        )

    def start(self) -> None:
        if not self._run("pg_ctl", "status", check=False):
            self._run("pg_ctl", "-l", self.folder / "log", "-w", "start")

    def stop(self, mode: str = "fast") -> None:
        if self._run("pg_ctl", "status", check=False):
            self._run("pg_ctl", "-m", mode, "-w", "stop")


def install() -> None:
    if not (installer := shutil.which("micromamba") or shutil.which("conda")):
        sys.exit("This needs micromamba or conda: https://mamba.readthedocs.io")
    if not HOME.exists():
        HOME.unlink(missing_ok=True)
        HOME.symlink_to(tempfile.mkdtemp(prefix="tiermem-postgres-"))
    place = ["-p", HOME.resolve() / "env", "--override-channels", "-c", "conda-forge"]
    subprocess.run([installer, "create", "-qy", *place, "postgresql", "pgvector>=0.8"], check=True)
    HOME.resolve().chmod(0o711)


if __name__ == "__main__":
    if sys.argv[1:] == ["start"]:
        if not (HOME / "env/bin/pg_ctl").exists():
            install()
        Cluster(HOME.resolve()).start()
        print("PostgreSQL is running. Its URL is in .postgres/url.")
    elif sys.argv[1:] != ["stop"]:
        sys.exit(__doc__)
    elif (HOME / "url").exists():
        Cluster(HOME.resolve()).stop()
