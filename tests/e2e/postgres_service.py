"""A real PostgreSQL on loopback, with a schema or a database for each cluster."""

import os
import pwd
import secrets
import shutil
import signal
import stat
import subprocess
import tempfile
from itertools import count
from pathlib import Path
from typing import IO

from programs import Argument, StartError, environment
from services import TIMEOUT_SECONDS, Service, tool

USER = "headcount"

_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "300",
    "shared_buffers": "64MB",
    "timezone": "GMT",
    "log_timezone": "GMT",
}


def _is_open_to_all(path: Path) -> bool:
    return all(each.stat().st_mode & stat.S_IXOTH for each in (path, *path.resolve().parents))


def _link_or_copy(source: Path | str, target: Path | str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


class PostgreSQL(Service):
    """It refuses to run as root, so root runs it as nobody.

    Without `fsync` it restarts far sooner, and still loses nothing unless the machine crashes.
    """

    QUICK_STOP = signal.SIGQUIT

    def __init__(self, *, fsync: bool = True) -> None:
        self._settings = {**_SETTINGS, "fsync": "on" if fsync else "off"}
        self._programs = tool("postgres").parent
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        is_hidden = self._owner and not _is_open_to_all(Path(tempfile.gettempdir()))
        super().__init__(Path("/tmp") if is_hidden else None)
        self.password = f"postgres-{secrets.token_hex(8)}"
        self._data = self.directory / "data"
        self._numbers = count(1)

    @property
    def client_env(self) -> dict[str, str]:
        return {"PGPASSWORD": self.password}

    def url(self, database: str) -> str:
        return f"postgresql://{USER}@{self.address}/{database}"

    def create_database(self, template: str = "template1") -> str:
        """Returns its name. Nobody may be connected to the template."""
        name = f"cluster_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def new_catalog(self) -> str:
        """The URL of a new schema, which costs far less than a database."""
        name = f"cluster_{next(self._numbers)}"
        self.sql(f"CREATE SCHEMA {name}")
        return f"{self.url('postgres')}?options=-csearch_path%3D{name}"

    def sql(self, statement: str, database: str = "postgres") -> list[str]:
        """One line for each row, with | between its fields."""
        done = self._psql(statement, database)
        assert done.returncode == 0, f"{statement}: {done.stderr}"
        return done.stdout.splitlines()

    def is_serving(self) -> bool:
        return self._psql("SELECT 1", "postgres").returncode == 0

    def _psql(self, statement: str, database: str) -> subprocess.CompletedProcess[str]:
        flags = ("--no-psqlrc", "--no-password", "--quiet", "--tuples-only", "--no-align")
        return subprocess.run(
            [tool("psql"), *flags, "--command", statement, self.url(database)],
            capture_output=True,
            text=True,
            env=environment(self.client_env),
            timeout=TIMEOUT_SECONDS,
        )

    def _prepare(self) -> None:
        password_file = self.directory / "password"
        password_file.write_text(self.password)
        if self._owner:
            for path in self.directory, password_file:
                os.chown(path, self._owner.pw_uid, self._owner.pw_gid)
            if not _is_open_to_all(self._programs):
                self._bring_programs()
        with self._log_file.open("ab") as log:
            initdb = self._spawn(
                log,
                "initdb",
                *("--pgdata", self._data, "--no-sync", "--no-locale", "--encoding", "UTF8"),
                *("--auth", "scram-sha-256", "--username", USER, "--pwfile", password_file),
            )
        if initdb.wait() != 0:
            raise StartError(f"initdb failed:\n{self.log}")

    def _bring_programs(self) -> None:
        """As from a checkout under /root. They find their libraries and files beside them."""
        source, copy = self._programs.parent, self.directory / "programs"
        (copy / "bin").mkdir(parents=True)
        for name in "postgres", "initdb":
            _link_or_copy(self._programs / name, copy / "bin" / name)
        for name in "lib", "share":
            shutil.copytree(source / name, copy / name, symlinks=True, copy_function=_link_or_copy)
        self._programs = copy / "bin"

    def _launch(self, log: IO[bytes]) -> subprocess.Popen[bytes]:
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        return self._spawn(log, "postgres", "-D", self._data, "-p", self.port, *settings)

    def _spawn(self, log: IO[bytes], name: str, *arguments: Argument) -> subprocess.Popen[bytes]:
        command: list[Argument] = [self._programs / name, *arguments]
        if owner := self._owner:
            # Popen's `user` needs a real fork, in which gRPC's handlers can crash.
            ids = ("--reuid", owner.pw_uid, "--regid", owner.pw_gid, "--clear-groups")
            command = ["setpriv", *ids, *command]
        return subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=self.directory,
            env=environment({"LC_ALL": "C", "TZ": "GMT"}),
        )
