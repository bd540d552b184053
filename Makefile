PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# Tests start dpudeck hundreds of times, and would compile it each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick lint bench soak test-floors test-install test-networks test-system test-windows

run: $(READY)
	$(BIN)/dpudeck --sim

# More workers than cores: most tests wait on a simulated board or card.
test: $(READY)
	$(BIN)/pytest -n 5 --dist worksteal -q -rs

test-quick: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal -q -rs -m 'not slow'

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python -m bench.startup
	$(BIN)/python -m bench.cards
	$(BIN)/python -m bench.links
	$(BIN)/python -m bench.put
	$(BIN)/python -m bench.show
	$(BIN)/python -m bench.picture
	bash .ci/check-networks $(BIN)/python -m bench.model

soak: $(READY)
	$(BIN)/python -m bench.show soak

test-floors: $(READY)
	bash .ci/check-floors $(FLOOR_TESTS)

test-install: $(READY)
	bash .ci/check-install

# As root, with python3.8 on the path.
test-networks: $(READY)
	bash .ci/check-networks

# As root on Debian. A skip would hide that nothing was booted.
test-system: $(READY)
	apt-get update -qq
	apt-get install -y -qq --no-install-recommends \
	  dosfstools e2fsprogs fdisk mmdebstrap mtools openssh-client qemu-system-x86 zip
	DPUDECK_NO_SKIPS=1 $(BIN)/pytest tests/system -v

# Windows Python under Wine. As root on x86-64 Debian, with micromamba.
WINDOWS_TESTS ?= tests/windows
test-windows: $(READY)
	apt-get update -qq
	apt-get install -y -qq --no-install-recommends \
	  chromium dosfstools e2fsprogs fdisk gcc libc6-dev mtools wine wine64 >/dev/null
	PATH="$(CURDIR)/$(BIN):$$PATH" tests/rig/windows setup
	DPUDECK_NO_SKIPS=1 $(BIN)/pytest $(WINDOWS_TESTS) -q

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
