"""What object storage costs: moto on loopback, behind a proxy that counts and delays requests."""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path

from support import servers
from support.proxy import Proxy
from timing import Row, verdict
from workload import Workload

DELAY_SECONDS = 0.03


def remote(out: Path, _: argparse.Namespace) -> Iterator[Row]:
    yield "From S3", "Seconds", "With 30 ms for each request", "Requests", "Target", ""
    with servers.moto() as port, Proxy(port) as proxy:
        os.environ.update(servers.OFFLINE, AWS_ENDPOINT_URL=proxy.url)
        client = servers.aws_client("s3", port)
        client.create_bucket(Bucket="lake")

        def delayed(request: object) -> object:
            time.sleep(DELAY_SECONDS)
            return proxy.forward(request)

        for name in ("mor-merge", "cow-merge"):
            workload = Workload(out, name)
            uri = servers.upload(client, workload.folder, "lake", name)
            times = []
            for proxy.hook in (None, delayed):
                proxy.requests.clear()
                times.append(workload.time_lakewake(location=uri))
            yield name, *times, len(proxy.requests) // 3, "at most 1 s longer", verdict(times[1] - times[0] <= 1)
