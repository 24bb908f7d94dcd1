# From the top of the checkout: docker build -f deploy/Dockerfile -t deciban .

FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY service service
RUN python -m venv /opt/deciban \
    && /opt/deciban/bin/pip install --no-cache-dir -c constraints.txt '.[cluster]'

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin deciban \
    && install -d -o deciban -g deciban -m 700 /var/lib/deciban
COPY --from=build /opt/deciban /opt/deciban

# Loopback serves the health check alone. To publish the page, set DECIBAN_HTTP=0.0.0.0:8080
# and DECIBAN_HTTP_TOKEN.
ENV PATH=/opt/deciban/bin:$PATH \
    DECIBAN_STATE=/var/lib/deciban/state.db \
    DECIBAN_HTTP=127.0.0.1:8080 \
    NUMBA_CACHE_DIR=/var/lib/deciban/compiled
USER 10001
VOLUME /var/lib/deciban
EXPOSE 8080

# Not /readyz: restarting the worker would not bring back a broker.
HEALTHCHECK --interval=15s --timeout=5s --start-period=90s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["deciban"]
CMD ["serve"]
