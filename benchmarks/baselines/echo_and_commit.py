"""The least that a durable answer can cost: one SQLite commit and an echo. Usage: PORT FILE."""

import socket
import sqlite3
import sys

import paho.mqtt.client as paho

database = sqlite3.connect(sys.argv[2], isolation_level=None)
database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (p)")


def echo(client, _, message):
    database.execute("INSERT INTO t VALUES (?)", [message.payload])
    client.publish(message.topic.replace("throws", "decisions"), message.payload, 1, retain=True)


client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.max_inflight_messages_set(0)
client.on_message = echo
client.on_subscribe = lambda *_: print('"online"', flush=True)
client.connect("127.0.0.1", int(sys.argv[1]))
client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
client.subscribe("deciban/throws/+", qos=1)
client.loop_forever()
