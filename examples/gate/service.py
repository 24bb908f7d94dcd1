"""A made-up service with a stable and a canary track, for Prometheus to scrape on port 9464."""

import argparse
import random
import time

from prometheus_client import Counter, Histogram, start_http_server

REQUESTS = Counter("http_requests", "Requests.", ["track", "code"])
SECONDS = Histogram("http_request_duration_seconds", "Their durations.", ["track"])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--errors", type=float, default=1, help="the canary has so many times as many")
parser.add_argument(
    "--slower", type=float, default=1, help="the canary takes so many times as long"
)
canary = parser.parse_args()

start_http_server(9464, "127.0.0.1")
while True:
    for track, errors, slower in (("stable", 1, 1), ("canary", canary.errors, canary.slower)):
        for _ in range(100):
            REQUESTS.labels(track, 500 if random.random() < 0.02 * errors else 200).inc()
            SECONDS.labels(track).observe(slower * random.lognormvariate(-2, 0.4))
    time.sleep(0.1)
