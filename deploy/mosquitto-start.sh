#!/bin/sh
# Starts Mosquitto in its container, with the settings beside this file and the passwords of .env.
set -eu
umask 077
here=$(dirname "$0")
made=$(mktemp -d)

cat > "$made/deciban.passwords" <<END
worker:$WORKER_PASSWORD
feeder:$FEEDER_PASSWORD
reader:$READER_PASSWORD
END
mosquitto_passwd -U "$made/deciban.passwords"
cp "$here/deciban.acl" "$made/"
{
    cat "$here/mosquitto.conf"
    sed "s|/etc/mosquitto|$made|" "$here/mosquitto-login.conf"
    echo "user $(id -un)"
    echo "persistence_location ${DATA:-/mosquitto/data}/"
    echo "listener ${LISTENER:-1883}"
} > "$made/mosquitto.conf"
exec mosquitto -c "$made/mosquitto.conf"
