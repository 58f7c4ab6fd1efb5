"""A local Spark with Iceberg and Delta. It needs Java 17, and Maven for the jars."""

import os
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from .downloads import jar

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
]


def _start(master: str, settings: dict[str, str]) -> SparkSession:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1")
    common = {
        "spark.driver.extraClassPath": os.pathsep.join(str(jar(artifact)) for artifact in JARS),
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


def start_cluster() -> SparkSession:
    """Two executors, each a process with one core."""
    home = os.path.dirname(pyspark.__file__)
    os.environ.update(SPARK_HOME=home, SPARK_SCALA_VERSION="2.13")
    return _start(
        "local-cluster[2,1,1024]", {"spark.locality.wait": "0", "spark.sql.artifact.isolation.enabled": "false"}
    )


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
