# Counterfoil with PostgreSQL on one machine. See docs/operate/containers.md.
services:
  counterfoil:
    build: ..
    # It also holds what the definitions read with env() and secret().
    env_file: .env
    environment:
      COUNTERFOIL_DATABASE: postgresql://counterfoil@database:5432/counterfoil
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
      # Links, the first admin's among them, must name an address that a browser can reach.
      COUNTERFOIL_PUBLIC_URL: ${COUNTERFOIL_PUBLIC_URL:-http://127.0.0.1:8420}
      # Other containers call it by the name of its service.
      COUNTERFOIL_ALLOW_HOST: counterfoil ${COUNTERFOIL_ALLOW_HOST:-}
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - ./definitions:/etc/counterfoil:ro
      - files:/var/lib/counterfoil
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    # An init process reaps what `command` adapters leave behind, and passes signals on.
    init: true
    # A stop ends when the calls in flight do. Keep this 30 seconds above your longest `timeout`.
    stop_grace_period: 5m
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:15
    # The default of 64 MB is too little for parallel queries on a large store.
    shm_size: 256m
    environment:
      POSTGRES_USER: counterfoil
      POSTGRES_DB: counterfoil
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=counterfoil]
      interval: 5s
      retries: 24
    restart: unless-stopped
    stop_grace_period: 1m

volumes:
  database:
  files:
