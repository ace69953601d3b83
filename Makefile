BIN := .venv/bin
# These modules differ between systems. Checking only the files that import one takes mypy half the time.
SYSTEM_MODULES := asyncio|ctypes|errno|fcntl|grp|mmap|msvcrt|multiprocessing|os|psutil|pty|pwd|resource
SYSTEM_MODULES := $(SYSTEM_MODULES)|select|selectors|shutil|signal|socket|stat|subprocess|sys|termios|time|tty|winreg
SYSTEM_FILES = $(shell grep -rlE --include='*.py' '^ *(import|from) ($(SYSTEM_MODULES))\b' uvkbench)

.PHONY: bench test lint setup reference

bench: setup
	$(BIN)/uvkbench run $$($(BIN)/python scripts/bench_devices.py) $(ARGS)

# The tests start Python hundreds of times, so it must be able to keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE
test: export OPENBLAS_NUM_THREADS = 1
# Page faults are a large part of starting Python or glslang on a virtual machine, and huge pages make far fewer.
test: export GLIBC_TUNABLES = glibc.malloc.hugetlb=1:glibc.malloc.top_pad=8388608
test: setup
	@# Collecting once saves each of pytest's processes from compiling every module and test, all at the same time.
	@$(BIN)/pytest --collect-only -q >/dev/null 2>&1 & scripts/install-test-extras.sh; status=$$?; wait; exit $$status
	$(BIN)/pytest -q -rs -n 3 --dist worksteal $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@for system in win32 darwin; do echo "mypy --platform $$system"; \
		$(BIN)/mypy --platform $$system --cache-dir .mypy_cache/$$system --follow-imports silent $(SYSTEM_FILES) || exit; \
	done
	$(BIN)/lint-imports --no-cache

setup:
	@scripts/setup.sh

reference: setup
	PYTHON=$(BIN)/python scripts/reference.sh
