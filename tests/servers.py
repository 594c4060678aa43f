"""Real Redis, PostgreSQL and S3 servers, on free loopback ports."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

import pytest

HOST = "127.0.0.1"


def missing(what):
    pytest.skip(f"install {what}")


def program(name, package, folders=()):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    return shutil.which(name, path=path) or missing(package)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def free_port():
    return free_ports(1)[0]


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Server:
    """Can be killed, started again on the same port, and frozen."""

    def __init__(self, command, port, folder, **options):
        self.port, self.folder, self._command, self._options = port, folder, list(map(str, command)), options
        self._process = None

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            options = {"stdout": output, "stderr": output, "cwd": self.folder, **self._options}
            self._process = subprocess.Popen(self._command, start_new_session=True, **options)
        wait_until(lambda: self._process.poll() is not None or self._is_ready())
        assert self._process.poll() is None, log.read_text()
        return self

    def kill(self):
        if self._process and self._process.poll() is None:
            self._signal(signal.SIGKILL)
            self._process.wait()

    def freeze(self):
        self._signal(signal.SIGSTOP)

    def thaw(self):
        self._signal(signal.SIGCONT)

    @contextmanager
    def running(self):
        try:
            yield self.start()
        finally:
            self.kill()

    def _signal(self, number):
        os.killpg(self._process.pid, number)

    def _is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class Redis(Server):
    def __init__(self, folder, *options):
        port = free_port()
        command = [program("redis-server", "redis-server"), "--bind", HOST, "--port", port, "--save", ""]
        super().__init__([*command, *options], port, folder)
        self.url = f"redis://{HOST}:{port}/0"


class Postgres(Server):
    """`folder` must be one that any user can reach, because PostgreSQL refuses to run as root."""

    def __init__(self, folder):
        programs = (
            Path(program("initdb", "postgresql", Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        )
        options = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        create = [programs / "initdb", "data", "--username=test", "--auth=trust", "--encoding=UTF8"]
        subprocess.run(
            [*create, "--no-locale", "--no-sync"], cwd=folder, check=True, capture_output=True, **options
        )
        port = free_port()
        command = [programs / "postgres", "-D", "data", "-h", HOST, "-p", port, "-k", "", "-F"]
        super().__init__(command, port, folder, **options)
        self._url = f"postgresql://test:secret-password@{HOST}:{port}/postgres"

    def new_database(self):
        """Returns the URL of a new schema, which is much quicker to make than a whole database."""
        name = f"test_{token_hex(4)}"
        with self._connect() as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self._url}?options=-csearch_path%3D{name}"

    def kill(self):
        # Its children have process groups of their own, and this signal takes them along.
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)
            self.thaw()
            self._process.wait()

    def _connect(self):
        import psycopg

        return psycopg.connect(self._url, autocommit=True)

    def _is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), self._connect():
            return True
        return False


class S3(Server):
    """SeaweedFS. Left alone, each of its parts would take a fixed port on a public address."""

    KEY, SECRET = "test-key", "test-secret"

    def __init__(self, folder):
        parts = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        ports = dict(zip(parts, free_ports(len(parts)), strict=True))
        command = [program("weed", "seaweedfs (conda-forge has it)"), "server", "-s3", f"-dir={folder}"]
        command += [f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false", "-s3.port.iceberg=0"]
        command += ["-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0"]
        command += ["-master.raftHashicorp", "-master.electionTimeout=1s", "-master.heartbeatInterval=100ms"]
        command += [f"-{part}={port}" for part, port in ports.items()]
        keys = {"AWS_ACCESS_KEY_ID": self.KEY, "AWS_SECRET_ACCESS_KEY": self.SECRET}
        # It makes one volume at once, and writes time out while it waits 15 s to make more.
        one_volume = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        super().__init__(command, ports["s3.port"], folder, env=keys | one_volume)
        self.environment = keys | {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": HOST,
        }

    def files(self):
        import s3fs

        endpoint = self.environment["AWS_ENDPOINT_URL"]
        return s3fs.S3FileSystem(
            key=self.KEY, secret=self.SECRET, endpoint_url=endpoint, use_listings_cache=False
        )

    def _is_ready(self):
        # It listens some seconds before it can store anything.
        if super()._is_ready():
            with suppress(OSError):
                self.files().makedirs("models", exist_ok=True)
                self.files().pipe_file("models/ready", bytes(2000))
                return True
        return False
