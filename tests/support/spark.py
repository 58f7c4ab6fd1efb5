"""A local Spark with Iceberg and Delta. It needs Java 17, and Maven for the jars."""

import os
import subprocess
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from .downloads import CACHE, SHORT_LIVED_JAVA, jars

JARS = [
    "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    "io.delta:delta-spark_4.1_2.13:4.4.1",
    "io.delta:delta-storage:4.4.1",
    "io.delta:delta-kernel-api:4.4.1",
    "io.delta:delta-kernel-defaults:4.4.1",
    "io.delta:delta-kernel-unitycatalog:4.4.1",
    "io.unitycatalog:unitycatalog-client:0.6.0",
    "io.unitycatalog:unitycatalog-hadoop:0.6.0",
    "org.xerial:sqlite-jdbc:3.50.3.0",
    "org.postgresql:postgresql:42.7.7",
]
CLASSES = CACHE / "spark-classes"
# Tests run many queries on a few rows, so what costs time is starting tasks and compiling code.
FOR_SMALL_TABLES = {
    "spark.driver.extraJavaOptions": " ".join([*SHORT_LIVED_JAVA, "-Xms1g"]),
    "spark.executor.extraJavaOptions": " ".join(SHORT_LIVED_JAVA),
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def _start(master: str, settings: dict[str, str]) -> SparkSession:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1")
    os.environ.update(SPARK_HOME=os.path.dirname(pyspark.__file__), SPARK_SCALA_VERSION="2.13")
    CLASSES.mkdir(parents=True, exist_ok=True)
    common = {
        "spark.driver.extraClassPath": os.pathsep.join(map(str, [*jars(JARS), CLASSES])),
        "spark.driver.memory": "6g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": "UTC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master(master).config(map=common | settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def stop_spark() -> None:
    """Stops the session, if there is one. The Java process stays, and the next session starts quickly in it."""
    if session := SparkSession.getActiveSession():
        session.stop()


def start_cluster() -> SparkSession:
    """Two executors, each a process with one core. It takes the place of any other session."""
    stop_spark()
    settings = {"spark.locality.wait": "0", "spark.sql.artifact.isolation.enabled": "false"}
    return _start("local-cluster[2,1,1024]", FOR_SMALL_TABLES | settings)


def start_spark(out: Path, **more: str) -> SparkSession:
    settings = {
        "spark.sql.shuffle.partitions": "8",
        "spark.sql.warehouse.dir": str(out / "warehouse"),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,"
        "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": str(out),
    }
    return _start("local[*]", settings | more)


def with_catalog(spark: SparkSession, name: str, settings: dict[str, str]) -> SparkSession:
    """A new session of the same Spark, in which `name` is an Iceberg catalog with these settings."""
    session = spark.newSession()
    session.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
    for key, value in ({"cache-enabled": "false"} | settings).items():
        session.conf.set(f"spark.sql.catalog.{name}.{key}", value)
    return session


def with_unity(spark: SparkSession, name: str, url: str) -> SparkSession:
    """A new session of the same Spark, in which `name` is that catalog of a Unity Catalog server."""
    source = Path(__file__).parents[1] / "services/unity/UCSingleCatalog.java"
    libraries = os.pathsep.join(map(str, [*jars(JARS), Path(pyspark.__file__).parent / "jars/*"]))
    quickly = [f"-J{option}" for option in SHORT_LIVED_JAVA]
    subprocess.run(["javac", *quickly, "-proc:none", "-cp", libraries, "-d", CLASSES, source], check=True)
    session = spark.newSession()
    session.conf.set(f"spark.sql.catalog.{name}", "io.unitycatalog.spark.UCSingleCatalog")
    session.conf.set(f"spark.sql.catalog.{name}.uri", url)
    session.conf.set(f"spark.sql.catalog.{name}.token", "unchecked")
    return session
