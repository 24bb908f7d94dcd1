#!/bin/sh
# Writes random passwords for the Compose files to .env beside it. It never replaces that file.
set -eu
umask 077
cd "$(dirname "$0")"
if [ -e .env ]; then
    echo "$PWD/.env exists. Remove it first to get new passwords." >&2
    exit 1
fi
for name in WORKER_PASSWORD FEEDER_PASSWORD READER_PASSWORD HTTP_TOKEN GRAFANA_PASSWORD \
    NATS_PASSWORD; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done > .env
echo "Wrote $PWD/.env"
