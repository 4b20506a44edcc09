FROM python:3.11.14-slim-bookworm AS build
# "cpu" leaves out several gigabytes of CUDA. Empty takes torch's default build, which has it.
ARG TORCH_BACKEND=cpu
ARG EXTRAS=grafana,avro,protobuf
RUN pip install --no-cache-dir uv==0.14.0 && python -m venv /opt/oddwatch
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/root/.cache/uv \
    uv pip install --python /opt/oddwatch/bin/python --compile-bytecode --link-mode copy \
    ${TORCH_BACKEND:+--torch-backend=$TORCH_BACKEND} ".[$EXTRAS]"

FROM python:3.11.14-slim-bookworm
RUN useradd --uid 10001 --create-home --home-dir /var/lib/oddwatch oddwatch \
    && install -d -o oddwatch /etc/oddwatch-secrets
COPY --from=build /opt/oddwatch /opt/oddwatch
# Compiled kernels and downloaded encoders go under the home folder, which can be a volume.
ENV PATH=/opt/oddwatch/bin:$PATH NUMBA_CACHE_DIR=/var/lib/oddwatch/.cache/numba PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/oddwatch
EXPOSE 8470
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8470/healthz')"]
ENTRYPOINT ["oddwatch"]
CMD ["run", "/etc/oddwatch/oddwatch.yml"]
