# See docs/operate/containers.md.
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/counterfoil \
    && /opt/counterfoil/bin/pip install --no-cache-dir --constraint requirements.txt ".[otlp]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/counterfoil counterfoil \
    && install -d -m 700 -o counterfoil -g counterfoil /var/lib/counterfoil
COPY --from=build /opt/counterfoil /opt/counterfoil
ENV PATH=/opt/counterfoil/bin:$PATH \
    COUNTERFOIL_CONFIG=/etc/counterfoil/counterfoil.yaml \
    COUNTERFOIL_DATABASE=sqlite:////var/lib/counterfoil/counterfoil.db
USER 10001:10001
WORKDIR /var/lib/counterfoil
VOLUME /var/lib/counterfoil
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420, timeout=5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# No shell stands in between, so a stop signal reaches `serve`, which waits for calls in flight.
ENTRYPOINT ["counterfoil"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8420"]
