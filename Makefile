PYTHON ?= python3
RUN_ARGS ?= --minutes 3
TEST_WORKERS ?= 2
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --quiet
# A compiler, what SUMO's wheel loads, and ZeroMQ with protobuf for `--transport zmq`.
DEBIAN_PACKAGES := g++ libgl1 libx11-6 libxext6 libxrender1 libexpat1 libatomic1 \
	libzmq3-dev libprotobuf-dev protobuf-compiler
TEST_PACKAGES := chromium xvfb xauth
CPP_FILES = $(shell find ns3_scenarios examples tests benchmarks -name '*.cc' -o -name '*.h')

# Installs those of the Debian packages $(1) that are missing. Where it cannot, it names them and goes on.
define install_debian
if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then \
	echo "This is not Debian or Ubuntu; install your system's equivalents of: $(1)"; exit 0; fi; \
missing=; for name in $(1); do \
	dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || missing="$$missing $$name"; done; \
[ -n "$$missing" ] || exit 0; \
remedy="Ask an administrator to run: apt-get install --no-install-recommends$$missing"; \
echo "Missing Debian packages:$$missing"; \
if [ "$$(id -u)" = 0 ]; then as_root=; \
elif sudo -n true 2>/dev/null || { [ -t 0 ] && command -v sudo >/dev/null && sudo -v; }; then as_root=sudo; \
else echo "Installing them needs root or sudo. $$remedy"; exit 0; fi; \
echo "Installing them with apt-get"; \
$$as_root apt-get update -qq; \
$$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing >/dev/null \
	|| echo "They could not be installed. $$remedy"
endef

.PHONY: run test test-fallback setup lint system-packages

run: setup
	$(BIN)/v2xlab train platoon --agent cmaddpg $(RUN_ARGS)

test: lint
	@$(call install_debian,$(TEST_PACKAGES))
	$(BIN)/pytest --numprocesses $(TEST_WORKERS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

test-fallback: | $(BIN)/v2xlab
	$(BIN)/pytest -m "not ns3 and not sumo and not browser and not slow"

setup: system-packages .venv/installed

system-packages:
	@$(call install_debian,$(DEBIAN_PACKAGES))

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' \
		|| { echo "v2xlab needs Python 3.11 to 3.13. Name one: make PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(call install_debian,python3-venv); }
	@echo "Making .venv"
	@$(PYTHON) -m venv .venv

# Enough for the fallback: everything but SUMO itself and BenchMARL.
$(BIN)/v2xlab: | $(BIN)/pip
	@echo "Installing the Python packages in constraints.txt, which takes a few minutes"
	@grep -Ev '^(eclipse-sumo|sumo-data|benchmarl)==' constraints.txt > .venv/fallback.txt
	@$(PIP) --requirement .venv/fallback.txt
	@$(PIP) --no-deps --editable .

# BenchMARL asks for torchvision, av and Hydra, and trains without them. PyPI's torchvision suits only PyPI's torch.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/v2xlab
	@echo "Installing SUMO and whatever else pyproject.toml needs"
	@$(PIP) --constraint constraints.txt --editable '.[dev]'
	@$(PIP) --constraint constraints.txt --no-deps benchmarl pyyaml tqdm
	@touch $@
