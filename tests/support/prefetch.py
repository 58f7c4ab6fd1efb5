"""Fetches what `make interop` needs, while lakewake compiles, from Maven, npm, conda-forge and Go."""

from . import downloads, servers, spark

if __name__ == "__main__":
    downloads.jars([*spark.JARS, servers.FLIGHT_DRIVER])
    servers.java_libraries()
    servers.java_libraries(servers.SERVICES / "kafka")
    servers.java_libraries(servers.SERVICES / "unity")
    servers.azurite_program()
    servers.minio_program()
    servers.seaweedfs_program()
    servers.fake_gcs_program()
