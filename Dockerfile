FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN rustup target add wasm32-unknown-unknown && cargo build --locked --release && mkdir -m 700 /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/purser /usr/local/bin/purser
COPY --from=build --chown=nonroot:nonroot /data /var/lib/purser
WORKDIR /var/lib/purser
ENV PURSER_LISTEN=0.0.0.0:8402
VOLUME /var/lib/purser
EXPOSE 8402
ENTRYPOINT ["purser"]
CMD ["serve"]
