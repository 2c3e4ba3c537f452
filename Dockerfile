ARG BASE=python:3.12.8-slim-bookworm

# pip needs all of the checkout's package folders, as peermeans/ holds links to the other three.
FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY peermeans peermeans
COPY bsp bsp
COPY kmeans kmeans
COPY launch launch
RUN python -m venv /opt/peermeans && /opt/peermeans/bin/pip install --no-cache-dir .

FROM ${BASE}
COPY --from=build /opt/peermeans /opt/peermeans
ENV PATH=/opt/peermeans/bin:$PATH PEERMEANS_CACHE=/tmp/peermeans-kernels
# Compose runs as the owner of the mounted folder, whoever that is, so a new volume here must let anyone in.
RUN useradd --create-home --uid 1000 peermeans && install -d -m 1777 /run/peermeans /data
USER 1000:1000
WORKDIR /data
CMD ["peermeans", "--help"]
