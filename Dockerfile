FROM debian:12-slim AS build
COPY . /src
WORKDIR /src
RUN scripts/dependencies package && make package

FROM debian:12-slim
COPY --from=build /src/build/tactus_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/tactus_*.deb \
    && rm -rf /tmp/tactus_*.deb /var/lib/apt/lists/*
USER 65534:65534
ENTRYPOINT ["tactus"]
