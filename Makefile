PYTHON ?= python3
BIN := .venv/bin
COMPOSE := docker compose --file deploy/compose/compose.yaml

.PHONY: demo demo-live demo-kafka test benchmark up down

demo: .venv/installed
	@$(BIN)/cladecast demo

demo-live: .venv/installed
	@$(BIN)/cladecast demo --live

# A broker of its own on a free port, so that it neither meets nor stops one of yours.
demo-kafka: .venv/installed
	@export KAFKA_DATA=$$(mktemp -d) \
	    KAFKA_PORT=$$($(BIN)/python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'); \
	trap 'deploy/local/kafka stop; rm -r "$$KAFKA_DATA"' EXIT; trap 'exit 1' INT TERM; \
	deploy/local/kafka start && $(BIN)/cladecast demo --bootstrap 127.0.0.1:$$KAFKA_PORT

test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cladecast precompile
	$(BIN)/pytest --numprocesses 3 --dist worksteal

benchmark: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

# With INDEX_FOLDER in deploy/compose/.env it serves that index; without, it feeds the bundled sample.
up: deploy/compose/.env
	@grep -q '^INDEX_FOLDER=.' $< || export COMPOSE_PROFILES=demo WATCHLIST=watchlist.txt; $(COMPOSE) up --detach
	@echo 'The page is at http://127.0.0.1:8080 and Grafana at http://127.0.0.1:3000 (user admin). Passwords: $<'

down:
	$(COMPOSE) --profile demo down

deploy/compose/.env:
	@umask 077; for name in PAGE_TOKEN GRAFANA_PASSWORD; do \
	    echo "$$name=$$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"; done > $@

.venv/installed: pyproject.toml | .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: pyproject.toml | .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/installed

.venv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $@
