# One image that runs with or without a GPU: CUDA is linked statically, and the container runtime
# supplies the driver. The programs bring their own libraries, so the base can be any release of
# Debian or Ubuntu. CUDA=12 suits drivers older than 580, and CUDA=off gives a CPU-only image:
#
#   docker build -t headcount --build-arg CUDA=12 .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
ARG CUDA=13
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates python3-venv
WORKDIR /src
COPY . .
RUN HEADCOUNT_CUDA=${CUDA} scripts/build --programs-only -DHEADCOUNT_TESTS=OFF \
 && build-env/conda/bin/cmake --install build --component programs --strip --prefix /installed

FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates tzdata \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 7411 headcount \
 && useradd --uid 7411 --gid 7411 --home-dir /var/lib/headcount --shell /usr/sbin/nologin headcount \
 && install -d -o 7411 -g 7411 -m 0750 /var/lib/headcount
# The programs' libcurl and OpenSSL look for CA certificates where they were built, and libcurl
# reads no variable that would say otherwise.
RUN mkdir -p /src/build-env/conda/ssl \
 && ln -s /etc/ssl/certs/ca-certificates.crt /src/build-env/conda/ssl/cacert.pem \
 && ln -s /etc/ssl/certs/ca-certificates.crt /src/build-env/conda/ssl/cert.pem
COPY --from=build /installed /usr
COPY deploy/docker/healthcheck /usr/local/bin/headcount-healthcheck

# On this address the server refuses to start until it has TLS and credentials, or --insecure.
# NVIDIA_VISIBLE_DEVICES stays unset, so that a container sees only the GPUs it was given.
ENV HEADCOUNTD_LISTEN=0.0.0.0:7411 \
    HEADCOUNTD_DATA_DIR=/var/lib/headcount \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

USER 7411:7411
VOLUME /var/lib/headcount
EXPOSE 7411
# The ports open only after recovery, which grows with the state.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m CMD ["headcount-healthcheck"]
ENTRYPOINT ["headcountd"]
