# From the repository's root:  docker build -f deploy/Dockerfile -t kiln:0.1.0 .

FROM debian:12 AS build
WORKDIR /src
COPY deploy/install-packages deploy/
RUN deploy/install-packages build package
COPY . .
RUN cmake --preset release && cmake --build --preset release && cpack --preset release

FROM debian:12-slim
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update && \
    apt-get install -y --no-install-recommends /packages/kiln_*.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -o 10001 -g 10001 -m 0700 /var/cache/kiln
USER 10001:10001
EXPOSE 7420 7421
# Mount the settings and secrets there. kilnd will not listen on 0.0.0.0 without TLS and tokens.
ENTRYPOINT ["kilnd"]
CMD ["--config", "/etc/kiln/kilnd.conf"]
