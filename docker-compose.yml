# The gateway with PostgreSQL and Redis. docs/operations.md shows how to make the .env file that it needs.
name: countersign

services:
  gateway:
    build: .
    restart: unless-stopped
    environment:
      DATABASE_URL: postgres://countersign:${POSTGRES_PASSWORD:?put it in .env}@postgres/countersign
      REDIS_URL: redis://:${REDIS_PASSWORD:?put it in .env}@redis
      COUNTERSIGN_ADMIN_KEY: ${COUNTERSIGN_ADMIN_KEY:?put it in .env}
      COUNTERSIGN_UPSTREAM_URL: ${COUNTERSIGN_UPSTREAM_URL:-}
      COUNTERSIGN_UPSTREAM_KEY: ${COUNTERSIGN_UPSTREAM_KEY:-}
      COUNTERSIGN_PUBLIC_URL: ${COUNTERSIGN_PUBLIC_URL:-http://127.0.0.1:6381}
      COUNTERSIGN_SIGNING_KEY: ${COUNTERSIGN_SIGNING_KEY:-}
    ports:
      - 127.0.0.1:6381:6381
      - 127.0.0.1:6380:6380
    volumes:
      - gateway:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    # Longer than shutdown.delay_seconds and shutdown.drain_seconds together.
    stop_grace_period: 40s
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: countersign
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the temporary server of a first start does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=countersign]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    # It holds nothing that must last.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?put it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

volumes:
  gateway:
  postgres:
