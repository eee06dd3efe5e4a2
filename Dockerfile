# Both stages are Debian 13, so the binary runs on the glibc that it was linked against.
FROM rust:1.95-slim-trixie AS build
WORKDIR /src
COPY . .
# Compiling aws-sdk-ec2 needs about 8 GiB of memory.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/minion-manager /minion-manager

# glibc, libgcc and CA certificates; no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
LABEL org.opencontainers.image.title=minion-manager org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /minion-manager /usr/local/bin/minion-manager
# By number, which is how Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 5000
ENTRYPOINT ["/usr/local/bin/minion-manager"]
