PYTHON ?= python3
BIN := .venv/bin

.PHONY: install quickstart test test-slow lint bench docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

quickstart: install
	$(BIN)/negotiate run jobs/quickstart.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Under PYTHONDONTWRITEBYTECODE, each process that the tests start would compile the package again.
test: lint
	$(BIN)/python -m compileall -q negotiation
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-slow: install
	$(BIN)/pytest -m slow

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks

docs: install
	$(BIN)/python -m negotiation.config.reference > docs/settings.md
