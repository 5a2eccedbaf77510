# Set POSTGRES_PASSWORD in .env: letters and digits, as it goes into a URL. See docs/how-to/deploy.md.
x-moderation: &moderation
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - { path: .env, required: false }  # for the connections' secrets
  extra_hosts:
    - host.docker.internal:host-gateway  # 127.0.0.1 is the container itself
  environment:
    MODERATION_DATABASE_URL: postgresql://moderation:${POSTGRES_PASSWORD:?set it in .env}@database/moderation
    MODERATION_BROKER_URL: redis://broker
    MODERATION_HOME: /etc/moderation
    MODERATION_LOG_FORMAT: json
  volumes:
    # For moderation.toml, if there is one. A container would not see an editor replace a mounted file.
    - .:/etc/moderation:ro
  depends_on:
    migrate: { condition: service_completed_successfully }
    broker: { condition: service_healthy }

services:
  migrate:
    <<: *moderation
    command: [migrate]
    restart: "no"
    depends_on:
      database: { condition: service_healthy }

  web:
    <<: *moderation
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *moderation
    command: [worker, --concurrency, "2", --heartbeat, /tmp/alive]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/alive -mmin -1 | grep -q ."]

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
