"""Real servers for tests and benchmarks, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import pytest

from .certificates import make_certificate
from .downloads import CACHE, SHORT_LIVED_JAVA, copy_dependencies

SERVICES = Path(__file__).resolve().parents[1] / "services"
FLIGHT_DRIVER = "org.apache.arrow:flight-sql-jdbc-driver:18.3.0"
SECRET = "moto-secret-7c1f"
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "GCE_METADATA_HOST": "127.0.0.1:1",
    "CLOUDSDK_CONFIG": os.devnull,
    "no_proxy": "127.0.0.1",
}
MINIO = "minio-server=2025.01.20.14.49.07"
SEAWEEDFS = "seaweedfs=4.18"
FAKE_GCS_VERSION = "1.56.1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    """Runs a server while the block does, and enters it once the port is open."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options) as process,
    ):
        try:
            deadline = time.monotonic() + 240
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read().decode()[-3000:]}")
                time.sleep(0.05)
            yield port
        finally:
            process.kill()


def moto(**settings):
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", f"--port={port}"]
    return serving(command, port, env=os.environ | settings)


def conda_program(folder, package, name):
    """A program of conda-forge, or None if micromamba cannot install it."""
    program = CACHE / folder / "bin" / name
    if not program.exists() and shutil.which("micromamba"):
        channel = ["--override-channels", "--channel=conda-forge"]
        subprocess.run(["micromamba", "create", "--yes", "--quiet", f"--prefix={CACHE / folder}", *channel, package])
    return program if program.exists() else None


def minio_program():
    """A real S3 server, or None."""
    return conda_program("minio", MINIO, "minio")


@contextmanager
def minio(folder):
    """It checks signatures, knows only the key in OFFLINE, and has the KMS key `lake-key`."""
    port = free_port()
    settings = {
        "MINIO_ROOT_USER": OFFLINE["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": OFFLINE["AWS_REGION"],
        "MINIO_DOMAIN": "localhost",
        "MINIO_KMS_SECRET_KEY": f"lake-key:{'A' * 43}=",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "HOME": str(folder),
    }
    command = [minio_program(), "server", "--quiet", f"--address=127.0.0.1:{port}", folder / "data"]
    with serving(command, port, env=settings):
        # It opens its port before it can serve.
        for _ in range(600):
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/minio/health/cluster"):
                break
            time.sleep(0.05)
        yield port


def seaweedfs_program():
    """A real S3 server with an Iceberg REST catalog of its own, or None."""
    return conda_program("seaweedfs", SEAWEEDFS, "weed")


@contextmanager
def seaweedfs(folder):
    """Yields the ports of its catalog and its store. It has the table bucket `lake`, and knows the key in OFFLINE."""
    parts = ("master", "volume", "filer", "s3")
    names = ["s3.port.iceberg", *(f"{part}.port{kind}" for part in parts for kind in ("", ".grpc"))]
    with ExitStack() as held:  # So that no port is chosen twice.
        listeners = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-s3"]
    options += [f"-dir={folder}", "-master.volumeSizeLimitMB=64", "-volume.max=64", "-volume.minFreeSpace=0"]
    options += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    options += [f"-{name}={port}" for name, port in ports.items()]
    settings = {name: OFFLINE[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")} | {"HOME": str(folder)}
    try:
        with serving([seaweedfs_program(), "server", *options], ports["s3.port"], cwd=folder, env=settings):
            aws_client("s3tables", ports["s3.port"]).create_table_bucket(name="lake")
            yield ports["s3.port.iceberg"], ports["s3.port"]
    finally:
        for part in parts:  # No option moves these.
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


def fake_gcs_program():
    """An emulator of Google Cloud Storage, or None if Go cannot install it."""
    program = CACHE / f"fake-gcs-server-{FAKE_GCS_VERSION}/fake-gcs-server"
    if not program.exists() and shutil.which("go"):
        command = ["go", "install", f"github.com/fsouza/fake-gcs-server@v{FAKE_GCS_VERSION}"]
        subprocess.run(command, env=os.environ | {"GOBIN": str(program.parent), "CGO_ENABLED": "0"})
    return program if program.exists() else None


def fake_gcs():
    port = free_port()
    options = ["-scheme=http", "-host=127.0.0.1", f"-port={port}", "-backend=memory", "-log-level=error"]
    return serving([fake_gcs_program(), *options], port)


def require(program, reason):
    """Skips a test whose server is missing, except in CI."""
    if not program:
        (pytest.fail if os.environ.get("LAKEWAKE_REQUIRE_CORPUS") else pytest.skip)(reason)


def aws_client(service, port):
    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": SECRET}
    return boto3.client(service, "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", **keys)


def upload(client, folder, bucket, prefix):
    for path in sorted(Path(folder).rglob("*")):
        if path.is_file():
            client.put_object(Bucket=bucket, Key=f"{prefix}/{path.relative_to(folder)}", Body=path.read_bytes())
    return f"s3://{bucket}/{prefix}"


class PostgresServer:
    def __init__(self, folder, password, options):
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.folder, self.port = folder, free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.settings = f"-p {self.port} -h 127.0.0.1 -k {folder} -c fsync=off {options}"
        Path(folder, "password").write_text(password)
        if self.user:
            shutil.chown(folder, self.user)
        self._run(
            "initdb", "--username=lake", "--auth=md5", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"
        )

    def _run(self, program, *arguments):
        command = [self.programs / program, f"--pgdata={self.folder}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def enable_tls(self):
        key, self.certificate = Path(self.folder, "data/server.key"), Path(self.folder, "data/server.crt")
        make_certificate(key, self.certificate)
        if self.user:
            shutil.chown(key, self.user)
        self.settings += " -c ssl=on"

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={self.settings}")

    def crash(self):
        """Stops it without a checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "--mode=immediate")


@contextmanager
def postgres_server(password, options="", has_tls=False):
    with tempfile.TemporaryDirectory() as folder:
        server = PostgresServer(folder, password, options)
        if has_tls:
            server.enable_tls()
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def postgres(password, options=""):
    with postgres_server(password, options) as server:
        yield server.port


def azurite_program():
    """Azure's emulator, or None if npm cannot install it."""
    program = CACHE / "azurite/node_modules/.bin/azurite-blob"
    if not program.exists() and shutil.which("npm"):
        subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", CACHE / "azurite", "azurite@3.35.0"])
    return program if program.exists() else None


def java_libraries(project=SERVICES):
    """The class path of what the pom.xml in a folder lists."""
    pom, folder = project / "pom.xml", CACHE / project.name
    fetched = folder / pom.name  # Maven takes seconds even when it has nothing to do.
    if not fetched.exists() or fetched.read_bytes() != pom.read_bytes():
        copy_dependencies(pom, folder)
        shutil.copyfile(pom, fetched)
    return f"{folder}/*"


def rest_catalog(folder, s3_port):
    port = free_port()
    java = ["java", *SHORT_LIVED_JAVA, "-cp", java_libraries(), SERVICES / "RestCatalog.java"]
    return serving([*java, port, folder / "catalog.db", f"http://127.0.0.1:{s3_port}"], port)


@contextmanager
def debezium(settings, log):
    """Runs an embedded engine for each file of settings while the block does. See Capture.java."""
    project = SERVICES / "debezium"
    java = ["java", *SHORT_LIVED_JAVA, "-cp", java_libraries(project), project / "Capture.java", *settings]
    with (
        log.open("w") as output,
        subprocess.Popen(java, stdin=subprocess.PIPE, stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
