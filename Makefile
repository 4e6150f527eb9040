PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo demo-live demo-kafka test benchmark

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
	$(BIN)/pytest --numprocesses 3 --dist worksteal

benchmark: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml | .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: pyproject.toml | .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/installed

.venv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $@
