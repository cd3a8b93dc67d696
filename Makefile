PYTHON ?= python3
BIN := .venv/bin
PEERS := optbinning psutil emlearn matplotlib
ESPHOME := 2026.6.5
DASK := distributed==2026.11.0
BENCHMARKS ?= demos tables accuracy anomalies ranges design_speed hysteresis chip_cost numbers_on_chip sensors classes waveforms sites micropython mutation link record reading in_field fault_state networks gateway

# The tests start Python hundreds of times, which without bytecode takes minutes more.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lowest setup toolchains lint lock benchmarks fuzz renode

demo: setup
	$(BIN)/phiq demo

# Dask is not in the lock file, so that `make demo` need not install it.
test: lint toolchains
	$(BIN)/uv pip install --quiet --python .venv --constraint requirements.lock $(DASK)
	$(BIN)/pytest -n auto --dist worksteal

# The demo, on the oldest version of each library that pyproject.toml allows.
lowest: setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable '.[mqtt,scpi]'
	cd .venv-lowest && bin/phiq demo

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "phiq needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Installing phiq and its libraries into .venv"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --requirement requirements.lock --editable .
	touch $@

toolchains: .venv-esphome/$(ESPHOME)
	@sh tests/toolchains.sh

# ESPHome pins PlatformIO, so it has a venv of its own. tests/conftest.py adds that to PATH.
.venv-esphome/$(ESPHOME): | setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-esphome
	$(BIN)/uv pip install --quiet --python .venv-esphome esphome==$(ESPHOME)
	touch $@

fuzz: setup toolchains
	PHIQ_FUZZ_SECONDS=600 $(BIN)/pytest -s tests/firmware/test_fuzz.py
	PHIQ_FUZZ_SECONDS=150 $(BIN)/pytest tests/hil/test_loading.py -k no_record_does_harm

# Outside CI, since Renode is a download of 1 GB.
renode: setup toolchains
	$(BIN)/python tests/renode.py
	$(BIN)/python tests/renode_store.py

benchmarks: setup toolchains
	$(BIN)/uv pip install --quiet --python .venv --constraint requirements.lock $(PEERS)
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

lock: setup
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock
