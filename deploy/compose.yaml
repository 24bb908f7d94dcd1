# A broker, a worker, a simulated tub, and their monitoring. Every port is on loopback and needs
# a login. Run ./make-env.sh once, and then: docker compose up --build

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile

services:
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
      - ./mosquitto-start.sh:/deploy/mosquitto-start.sh:ro
      - ./mosquitto.conf:/deploy/mosquitto.conf:ro
      - ./mosquitto-login.conf:/deploy/mosquitto-login.conf:ro
      - ./deciban.acl:/deploy/deciban.acl:ro
      - broker:/mosquitto/data

  worker:
    <<: *confined
    build: *build
    # The feeder below never runs out of dice, so the old ones are let go.
    command: [serve, --model, tub, --forget-after, 1d, --prune-after, 7d]
    environment:
      DECIBAN_BROKER: mqtt://mosquitto
      DECIBAN_USERNAME: worker
      DECIBAN_PASSWORD: ${WORKER_PASSWORD:?run make-env.sh first}
      DECIBAN_HTTP: 0.0.0.0:8080
      DECIBAN_HTTP_TOKEN: ${HTTP_TOKEN:?run make-env.sh first}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["state:/var/lib/deciban"]
    depends_on: [mosquitto]

  # It ends when it has found the loaded die, and is restarted with a new tub.
  feeder:
    <<: *confined
    build: *build
    command: [feed, --rate, "20"]
    environment:
      DECIBAN_BROKER: mqtt://mosquitto
      DECIBAN_USERNAME: feeder
      DECIBAN_PASSWORD: ${FEEDER_PASSWORD:?run make-env.sh first}
    healthcheck:
      disable: true
    depends_on: [worker]

  # It has no login of its own, so it has no port either. Grafana's Explore reaches it.
  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.0
    entrypoint:
      - sh
      - -c
      - >-
        umask 077 && printenv HTTP_TOKEN > /tmp/deciban-token &&
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    environment:
      HTTP_TOKEN: ${HTTP_TOKEN:?run make-env.sh first}
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - series:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:11.6.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make-env.sh first}
      GF_AUTH_ANONYMOUS_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/deciban.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/deciban.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/deciban.yml:ro
      - ./grafana/deciban.json:/etc/grafana/dashboards/deciban.json:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

volumes:
  broker:
  state:
  series:
  grafana:
