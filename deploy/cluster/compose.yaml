# Three NATS servers, a gateway and three workers, with a broker. On one machine this shows the
# parts; to survive the loss of a machine, run each server on its own.
# Run ../make-env.sh once, and then: docker compose --env-file ../.env up --build

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nats: &nats
  <<: *confined
  image: nats:2.10-alpine
  command: [nats-server, -c, /etc/nats/deciban.conf]

# NATS reads a variable as part of its config, so the inner quotes keep these values text.
x-nats-settings: &nats-settings
  NATS_PASSWORD: '"${NATS_PASSWORD:?run make-env.sh first}"'
  ROUTE_1: '"nats://route:${NATS_PASSWORD}@nats1:6222"'
  ROUTE_2: '"nats://route:${NATS_PASSWORD}@nats2:6222"'
  ROUTE_3: '"nats://route:${NATS_PASSWORD}@nats3:6222"'

x-deciban: &deciban
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  depends_on: [nats1, nats2, nats3]

x-deciban-settings: &deciban-settings
  DECIBAN_NATS: nats://nats1,nats://nats2,nats://nats3
  DECIBAN_NATS_USER: deciban
  DECIBAN_NATS_PASSWORD: ${NATS_PASSWORD:?run make-env.sh first}

services:
  nats1:
    <<: *nats
    environment: { <<: *nats-settings, NATS_NAME: nats1 }
    volumes: ["./nats.conf:/etc/nats/deciban.conf:ro", "nats1:/data"]
  nats2:
    <<: *nats
    environment: { <<: *nats-settings, NATS_NAME: nats2 }
    volumes: ["./nats.conf:/etc/nats/deciban.conf:ro", "nats2:/data"]
  nats3:
    <<: *nats
    environment: { <<: *nats-settings, NATS_NAME: nats3 }
    volumes: ["./nats.conf:/etc/nats/deciban.conf:ro", "nats3:/data"]

  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2.0
    user: mosquitto
    entrypoint: [sh, /deploy/mosquitto-start.sh]
    environment:
      WORKER_PASSWORD: ${WORKER_PASSWORD:?run make-env.sh first}
      FEEDER_PASSWORD: ${FEEDER_PASSWORD:?run make-env.sh first}
      READER_PASSWORD: ${READER_PASSWORD:?run make-env.sh first}
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ../mosquitto-start.sh:/deploy/mosquitto-start.sh:ro
      - ../mosquitto.conf:/deploy/mosquitto.conf:ro
      - ../mosquitto-login.conf:/deploy/mosquitto-login.conf:ro
      - ../deciban.acl:/deploy/deciban.acl:ro
      - broker:/mosquitto/data

  # Until this has finished, the gateway and the workers exit and are started again.
  init:
    <<: *deciban
    restart: on-failure
    command: [cluster, init, --model, tub, --replicas, "3"]
    environment: *deciban-settings
    healthcheck: { disable: true }

  gateway:
    <<: *deciban
    command: [cluster, gateway]
    environment:
      <<: *deciban-settings
      DECIBAN_BROKER: mqtt://mosquitto
      DECIBAN_USERNAME: worker
      DECIBAN_PASSWORD: ${WORKER_PASSWORD:?run make-env.sh first}
      DECIBAN_HTTP: 0.0.0.0:8080
      DECIBAN_HTTP_TOKEN: ${HTTP_TOKEN:?run make-env.sh first}
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *deciban
    command: [cluster, worker]
    environment: *deciban-settings
    healthcheck: { disable: true }
    deploy: { replicas: 3 }

volumes:
  broker:
  nats1:
  nats2:
  nats3:
