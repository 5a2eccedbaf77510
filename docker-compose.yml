# Set POSTGRES_PASSWORD (letters and digits, as it goes into a URL) in .env, then:
#   docker compose up --detach --scale worker=2
#   docker compose exec web moderation keys create my-bot
x-moderation: &moderation
  build: .
  restart: unless-stopped
  environment:
    MODERATION_DATABASE_URL: postgresql://moderation:${POSTGRES_PASSWORD:?set it in .env}@database/moderation
    MODERATION_BROKER_URL: redis://broker
    MODERATION_CONFIG: /etc/moderation.toml
  volumes:
    - ./moderation.toml:/etc/moderation.toml:ro
  depends_on:
    database: { condition: service_healthy }
    broker: { condition: service_healthy }

services:
  web:
    <<: *moderation
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *moderation
    command: [worker, --concurrency, "2"]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: moderation
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, moderation]
      interval: 2s
      retries: 30

  # It holds only wake-up calls, so it needs no volume.
  broker:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  database:
