"""Database servers that the tests start on loopback and stop again."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

INSTALLED = Path(os.environ.get("SQLENC_ENGINES", Path(__file__).parents[2] / ".engines"))
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0

# Each query makes new classes that run once, so checking and optimising them costs the most.
SHORT_RUN = [
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=512m",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-XX:+UseParallelGC",
    "-XX:+UseTransparentHugePages",
]
SPARK_OPTIMISATIONS = ["spark.sql.adaptive.enabled", "spark.sql.codegen.wholeStage"]
"""On by default, and slow on small tables, so only a few tests have them."""


class Missing(Exception):
    """An engine is not installed; the message says how to get it."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_program(name, patterns, remedy):
    found = [path for pattern in patterns for path in sorted(glob.glob(str(pattern)), reverse=True)]
    program = next(iter(found), None) or shutil.which(name)
    if program is None:
        raise Missing(remedy)
    return Path(program).resolve()


@contextmanager
def running(command, folder, connect, *, stop=signal.SIGTERM, memory=None, **options):
    """Start a server, and yield the first connection that it accepts."""
    log = Path(folder, "server.log")
    if memory and shutil.which("prlimit"):  # for each of its processes
        command = ["prlimit", f"--as={memory}", *command]
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder, **options)
    try:
        deadline = time.monotonic() + 180
        while True:
            try:
                connection = connect()
                break
            except Exception as error:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(
                        f"{command[0]} did not start:\n{log.read_text()[-3000:]}"
                    ) from error
                time.sleep(0.2)
        yield connection
    finally:
        server.send_signal(stop)
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


@contextmanager
def postgres(*, old=False):
    """Yields a connection and the server's port. The `old` server is 9.6."""
    import psycopg

    patterns = ["/usr/lib/postgresql/*/bin/initdb", "/opt/homebrew/opt/postgresql*/bin/initdb"]
    initdb = find_program(
        "initdb-9.6" if old else "initdb",
        [INSTALLED / "postgres96/bin/initdb"] if old else patterns,
        "install PostgreSQL: apt-get install postgresql, and .ci/install-engines for 9.6",
    )
    user = {"user": "nobody"} if IS_ROOT else {}  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if IS_ROOT:
            shutil.chown(folder, "nobody")
        data, port = f"{folder}/data", free_port()
        setup = [
            initdb,
            "-D",
            data,
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "-N",
            "--locale=C",
        ]
        subprocess.run(setup, check=True, capture_output=True, cwd=folder, **user)
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        command = [
            initdb.with_name("postgres"),
            "-D",
            data,
            "-p",
            str(port),
            *(f"--{s}" for s in settings),
        ]

        def connect():
            return psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True)

        with (
            running(
                command, folder, connect, stop=signal.SIGINT, memory=4 << 30, **user
            ) as connection,
            connection,
        ):
            yield connection, port


@contextmanager
def mysql(flavour):
    """Yields a connection to MySQL or MariaDB, and the server's port."""
    import pymysql

    name, remedy = {
        "mysql": (
            "mysqld-8",
            "install MySQL 8.4: micromamba create -p .engines/mysql -c conda-forge "
            "'mysql-server=8.*'",
        ),
        "mariadb": ("mariadbd", "install MariaDB: apt-get install mariadb-server-core"),
    }[flavour]
    patterns = [INSTALLED / "mysql/bin/mysqld"] if flavour == "mysql" else ["/usr/sbin/mariadbd"]
    program = find_program(name, patterns, remedy)
    with tempfile.TemporaryDirectory() as folder:
        port, data = free_port(), Path(folder, "data")
        data.mkdir()
        command = [
            program,
            "--no-defaults",
            f"--datadir={data}",
            # A server that starts deletes the temporary tables that it finds, also another's.
            f"--tmpdir={folder}",
            *(["--user=root"] if IS_ROOT else []),
        ]
        if flavour == "mysql":
            subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
        command += [
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={folder}/s.sock",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        command += (
            ["--mysqlx=OFF", "--skip-log-bin"] if flavour == "mysql" else ["--skip-grant-tables"]
        )

        def connect():
            return pymysql.connect(
                host="127.0.0.1", port=port, user="root", autocommit=True, charset="utf8mb4"
            )

        with running(command, folder, connect) as connection, connection:
            connection.query("CREATE DATABASE test CHARACTER SET utf8mb4")
            connection.select_db("test")
            yield connection, port


@contextmanager
def trino():
    """Yields a connection to Trino's memory catalog, and the server's port."""
    import trino as client

    home = INSTALLED / "trino"
    if not (home / "opt/trino-server").is_dir():
        raise Missing(
            "install Trino: micromamba create -p .engines/trino -c conda-forge trino-server"
        )
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        Path(folder, "etc/catalog").mkdir(parents=True)
        Path(folder, "etc/catalog/memory.properties").write_text(
            "connector.name=memory\nmemory.max-data-per-node=1GB\n"
        )
        Path(folder, "plugin").mkdir()
        Path(folder, "plugin/memory").symlink_to(home / "opt/trino-server/plugin/memory")
        settings = {
            "coordinator": "true",
            "node-scheduler.include-coordinator": "true",
            "http-server.http.port": port,
            "discovery.uri": f"http://127.0.0.1:{port}",
            "node.environment": "test",
            "node.id": "n1",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "plugin.dir": "plugin",
            "task.concurrency": 1,
            "enable-dynamic-filtering": "false",
            "join-distribution-type": "BROADCAST",
            "optimizer.join-reordering-strategy": "ELIMINATE_CROSS_JOINS",
        }
        Path(folder, "etc/config.properties").write_text(
            "".join(f"{k}={v}\n" for k, v in settings.items())
        )
        command = [
            home / "bin/java",
            "-Xms2g",
            "-Xmx3g",
            *SHORT_RUN,
            "-Djdk.attach.allowAttachSelf=true",
        ]
        command += [
            "-Dconfig=etc/config.properties",
            "-cp",
            f"{home}/opt/trino-server/lib/*",
            "io.trino.server.TrinoServer",
        ]

        def connect():
            options = {
                "catalog": "memory",
                "schema": "default",
                "timezone": "America/New_York",
                "max_attempts": 1,
            }
            connection = client.dbapi.connect(host="127.0.0.1", port=port, user="test", **options)
            connection.cursor().execute(
                "CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS one"
            ).fetchall()
            assert connection.cursor().execute("SELECT one FROM ready GROUP BY one").fetchall()
            return connection

        with running(command, folder, connect, stop=signal.SIGKILL) as connection, connection:
            yield connection, port


@contextmanager
def spark(master="local[2]", **settings):
    import pyspark
    from pyspark.sql import SparkSession

    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise Missing("install Java 17 or later for Spark: apt-get install default-jre-headless")
    os.environ |= {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_SCALA_VERSION": "2.13",
    }
    with tempfile.TemporaryDirectory() as folder:
        defaults = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "3g",
            "spark.driver.extraJavaOptions": " ".join(SHORT_RUN),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            **dict.fromkeys(SPARK_OPTIMISATIONS, "false"),
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.warehouse.dir": folder,
        }
        session = SparkSession.builder.master(master).config(map=defaults | settings).getOrCreate()
        session.sparkContext.setLogLevel("OFF")
        try:
            yield session
        finally:
            session.stop()


def snowflake_settings(port):
    place = {"host": "127.0.0.1", "port": port, "protocol": "http", "account": "fakesnow"}
    return place | {
        "user": "fake",
        "password": "snow",
        "database": "shop",
        "schema": "public",
        "login_timeout": 2,
        "network_timeout": 20,
        "platform_detection_timeout_seconds": 0,
        "session_parameters": {"CLIENT_TELEMETRY_ENABLED": False},
    }


@contextmanager
def fakesnow():
    """Yields a connection of Snowflake's own connector, and the server's port."""
    import snowflake.connector

    python = INSTALLED / "fakesnow/bin/python"
    if not python.exists():
        raise Missing("install fakesnow: see .ci/install-engines")
    port = free_port()

    def listens():
        socket.create_connection(("127.0.0.1", port)).close()

    command = [python, "-P", Path(__file__).with_name("fakesnow_server.py"), str(port)]
    with (
        tempfile.TemporaryDirectory() as folder,
        running(command, folder, listens, stop=signal.SIGKILL, memory=8 << 30),
        snowflake.connector.connect(**snowflake_settings(port)) as connection,
    ):
        yield connection, port
