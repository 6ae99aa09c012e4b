# For a laptop: the password and the token are not secret.
#   docker compose up --build
#   VARIANT=command docker compose up --build
#   BUS_URL=nats://nats:4222 docker compose --profile nats up --build
name: bonuslab

# Older Compose replaces a container only when the container's own settings change, and a volume's name is none of them.
# Without this label, a second variant would get the first one's data.
x-variant: &variant
  bonuslab.variant: ${VARIANT:-event}

x-service: &service
  build: .
  labels: *variant
  restart: unless-stopped
  stop_grace_period: 20s
  depends_on:
    postgres: { condition: service_healthy }
    nats: { condition: service_healthy, required: false }

services:
  registration:
    <<: *service
    command: [registration, serve]
    environment:
      REGISTRATION_DATABASE_URL: postgres://postgres:local@postgres/registration?sslmode=disable
      REGISTRATION_BUS_URL: ${BUS_URL:-postgres://postgres:local@postgres/bus?sslmode=disable}
      REGISTRATION_LISTEN: 0.0.0.0:8081
      REGISTRATION_VARIANT: ${VARIANT:-event}
      REGISTRATION_ADMIN_TOKEN: ${ADMIN_TOKEN:-local}
    ports: ["127.0.0.1:8081:8081"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8081/readyz"]
      interval: 3s

  bonus:
    <<: *service
    command: [bonus, serve]
    environment:
      BONUS_DATABASE_URL: postgres://postgres:local@postgres/bonus?sslmode=disable
      BONUS_BUS_URL: ${BUS_URL:-postgres://postgres:local@postgres/bus?sslmode=disable}
      BONUS_LISTEN: 0.0.0.0:8082
      BONUS_VARIANT: ${VARIANT:-event}
      BONUS_ADMIN_TOKEN: ${ADMIN_TOKEN:-local}
    ports: ["127.0.0.1:8082:8082"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8082/readyz"]
      interval: 3s

  postgres:
    image: postgres:17-alpine
    labels: *variant
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: local
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    ports: ["127.0.0.1:54320:5432"]
    healthcheck:
      # Over TCP, which the image opens only after it has made the databases.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 30

  nats:
    profiles: [nats]
    image: nats:2-alpine
    labels: *variant
    restart: unless-stopped
    command: [--jetstream, --store_dir, /data, --http_port, "8222"]
    volumes: [nats:/data]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 2s

# A database remembers its variant, so each variant has its own data.
volumes:
  postgres:
    name: bonuslab-postgres-${VARIANT:-event}
  nats:
    name: bonuslab-nats-${VARIANT:-event}
