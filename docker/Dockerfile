# Build from the checkout's root: docker build -f docker/Dockerfile -t v2xlab .
# docs/install.md describes the targets `full` (the default) and `fallback`.

# Debian 12, for its Python 3.11.
ARG BASE=debian:12-slim


FROM ${BASE} AS common
ENV PATH=/opt/v2xlab/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    V2XLAB_CACHE=/opt/v2xlab/cache \
    LANG=C.UTF-8
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/v2xlab/venv \
    && useradd --uid 1000 --user-group --no-create-home --home-dir /tmp v2xlab \
    && install -d -m 1777 /data "$V2XLAB_CACHE"

WORKDIR /opt/v2xlab/source
COPY pyproject.toml constraints.txt ./
# PyPI's torch brings several GB of CUDA libraries. The CPU build goes in first, and then satisfies the pin.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN export PIP_CONSTRAINT="$PWD/constraints.txt" PIP_NO_CACHE_DIR=1 \
    && pip install --no-deps --index-url "$TORCH_INDEX" torch \
    && python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        | grep -Ev '^(eclipse-sumo|sumo-data)\b' | pip install --requirement /dev/stdin \
    && rm -rf /opt/v2xlab/venv/lib/python3*/site-packages/torch/include \
        /opt/v2xlab/venv/lib/python3*/site-packages/torch/test


FROM common AS fallback
COPY . .
RUN PIP_CONSTRAINT="$PWD/constraints.txt" pip install --no-cache-dir --no-deps . \
    && chmod -R a+rX .
# Any uid can write to this home, as matplotlib needs.
ENV HOME=/tmp
USER 1000:1000
WORKDIR /data
CMD ["v2xlab", "--help"]


FROM common AS full
ARG DEBIAN_FRONTEND=noninteractive
# The Makefile's DEBIAN_PACKAGES. The compiler stays, for users' own scenarios.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ libgl1 libx11-6 libxext6 libxrender1 libexpat1 libatomic1 \
        libzmq3-dev libprotobuf-dev protobuf-compiler \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir --constraint constraints.txt eclipse-sumo sumo-data distributed
COPY . .
# Any uid may add its own maps and scenarios to the cache.
RUN PIP_CONSTRAINT="$PWD/constraints.txt" pip install --no-cache-dir . \
    && PIP_NO_CACHE_DIR=1 v2xlab doctor --prepare \
    && chmod 1777 "$V2XLAB_CACHE/sumo" \
    && chmod -R a+rX .
ENV HOME=/tmp
USER 1000:1000
WORKDIR /data
CMD ["v2xlab", "--help"]
