"""A throw-away PostgreSQL and PgBouncer on loopback, from the system's packages."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

USER = "capgate"
PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
# Neither server runs as root.
_AS_POSTGRES = {"user": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}


def programs():
    """The folder of the server's programs, or None if PostgreSQL is not installed."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return found[-1] and Path(found[-1]).parent


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    """Use it in a `with` block. `new_database()` gives the URL of an empty database."""

    def __init__(self, durable=False):
        """Only a benchmark needs `durable`: the rest never cut the power."""
        self._fsync = "on" if durable else "off"
        self.password = f"pw{secrets.token_hex(8)}"
        self._numbers = count(1)

    def __enter__(self):
        # Not below pytest's folder, which the server's user could not enter.
        self._folder = Path(tempfile.mkdtemp(prefix="capgate-postgres-"))
        self._data = self._folder / "data"
        try:
            (self._folder / "password").write_text(self.password)
            if os.geteuid() == 0:
                shutil.chown(self._folder, "postgres")
                shutil.chown(self._folder / "password", "postgres")
            options = ("--auth=scram-sha-256", "--pwfile=password", "--no-sync", "--no-locale")
            self._run("initdb", f"--username={USER}", "--encoding=UTF8", *options)
            self.port = _free_port()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if (self._data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self):
        settings = f"-p {self.port} -h 127.0.0.1 -c fsync={self._fsync} -c unix_socket_directories="
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={settings}")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"ledger{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self):
        """As good a home for a ledger as a new database, and much quicker to make."""
        name = f"ledger{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    @contextmanager
    def pooled(self, url, sessions):
        """The same database through a PgBouncer that shares so many sessions by transaction."""
        port = _free_port()
        (self._folder / "users").write_text(f'"{USER}" "{self.password}"')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            f"default_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        command = [PGBOUNCER, "--quiet", "pooler.ini"]
        with subprocess.Popen(command, cwd=self._folder, **_AS_POSTGRES) as pooler:
            try:
                while pooler.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.02)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def _run(self, program, *arguments):
        done = subprocess.run(
            [programs() / program, f"--pgdata={self._data}", *arguments],
            cwd=self._folder,
            capture_output=True,
            text=True,
            timeout=120,
            **_AS_POSTGRES,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
