# Purser on PostgreSQL, for a proxy on the host. Put PUBLIC_URL and POSTGRES_PASSWORD in .env first.
services:
  purser:
    build: .
    restart: unless-stopped
    stop_grace_period: 15s
    ports: ["127.0.0.1:8402:8402"]
    # The master key is in this volume.
    volumes: ["purser:/var/lib/purser"]
    environment:
      PURSER_PUBLIC_URL: ${PUBLIC_URL:?the https address that people will use}
      PURSER_DATABASE_URL: postgres://purser:${POSTGRES_PASSWORD:?letters and digits}@database/purser
      # Calls from the host arrive from the network's gateway.
      PURSER_TRUSTED_PROXIES: '["172.30.84.1"]'
    depends_on:
      database: { condition: service_healthy }

  database:
    image: postgres:17
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: purser
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=purser"]
      interval: 2s
      retries: 30

networks:
  default:
    ipam:
      config: [{ subnet: 172.30.84.0/24, gateway: 172.30.84.1 }]

volumes:
  purser:
  database:
