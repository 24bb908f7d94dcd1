"""Prints each decision once: `python examples/consumer.py [HOST [PORT]]`."""

import json
import sys

from paho.mqtt.subscribe import callback

seen = set()


def show(_client, _userdata, message):
    # A reset clears a decision with an empty payload. A decision may come twice, with one id.
    if message.payload and (report := json.loads(message.payload))["id"] not in seen:
        seen.add(report["id"])
        print(f"{report['die']!r} is {report['verdict']} ({report['throws']} throws)", flush=True)


host, port = sys.argv[1:] + ["localhost", "1883"][len(sys.argv) - 1 :]
callback(show, "deciban/decisions/+", qos=1, hostname=host, port=int(port))
