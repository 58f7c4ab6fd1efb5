"""Fetches what `make interop` needs from Maven, npm, conda-forge and Go, so that it can be done while lakewake compiles."""

from . import downloads, servers, spark

if __name__ == "__main__":
    downloads.jars([*spark.JARS, servers.FLIGHT_DRIVER])
    servers.java_libraries()
    servers.java_libraries(servers.SERVICES / "kafka")
    servers.java_libraries(servers.SERVICES / "unity")
    servers.azurite_program()
    servers.minio_program()
    servers.fake_gcs_program()
