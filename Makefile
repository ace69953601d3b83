BIN := .venv/bin

.PHONY: bench test lint setup reference

bench: setup
	$(BIN)/uvkbench run $$($(BIN)/python scripts/bench_devices.py) $(ARGS)

test: setup
	@scripts/install-test-extras.sh
	$(BIN)/pytest -q -rs -n 3 --dist worksteal $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup:
	@scripts/setup.sh

reference: setup
	PYTHON=$(BIN)/python scripts/reference.sh
