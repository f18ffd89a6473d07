# Each target does its own set-up. It takes Python 3.11 or later, and make.
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet
UV := $(BIN)/uv --quiet --system-certs
PYTHONS := $(if $(PYTHON),"$(PYTHON)",python3 python3.13 python3.12 python3.11 python3.14 python)
SEEDS := 20000
# More than the cores, since many tests wait for a lease or a browser.
JOBS := 4
# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo scenarios test test-fast a11y lint simulate soak bench pins chromium

help:
	@echo "make demo      run the sample shop; PORT=N names the console's port"
	@echo "make scenarios practise recovery on synthetic scenarios; PORT=N as above"
	@echo "make test      run the tests; JOBS=N processes, ARGS='...' for pytest"
	@echo "make test-fast run only tests/unit, which needs no browser or server"
	@echo "make a11y      run the accessibility suite, with every drill under Orca if installed"
	@echo "make lint      check style, format, types and imports"
	@echo "make simulate  run the simulation over SEEDS=$(SEEDS) seeds"
	@echo "make soak      kill real processes under load, and check every effect; ARGS=--help"
	@echo "make bench     measure Counterfoil beside its peers; ARGS=--help for the choices"
	@echo "make pins      write requirements.txt from pyproject.toml; ARGS=--upgrade for the newest"
	@echo "PYTHON=path chooses the interpreter for a new .venv"

# Only a PORT on make's command line counts: shells often export one for something else.
demo: .venv/has-runtime
	@$(BIN)/counterfoil demo $(if $(findstring command,$(origin PORT)),--port $(PORT))

scenarios: .venv/has-runtime
	@$(BIN)/counterfoil scenarios $(if $(findstring command,$(origin PORT)),--port $(PORT))

a11y: .venv/has-tools chromium
	$(BIN)/python -m pytest -n $(JOBS) --dist loadgroup a11y --every-drill $(ARGS)

test: .venv/has-tools .venv/has-outside .venv/has-typescript chromium
	$(BIN)/python -m pytest -n $(JOBS) --dist loadgroup --no-loadscope-reorder $(ARGS)

test-fast: .venv/has-tools
	$(BIN)/python -m pytest tests/unit $(ARGS)

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

simulate: .venv/has-tools
	$(BIN)/python -m tests.simulation --seeds $(SEEDS) $(ARGS)

soak: .venv/has-tools
	$(BIN)/python -m tests.soak $(ARGS)

bench: .venv/has-tools
	$(BIN)/python -m benchmarks $(ARGS)

# uv resolves for every platform and Python at once, which pip cannot.
PIN := $(UV) pip compile --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make pins"
pins: .venv/has-uv
	$(PIN) pyproject.toml --extra dev -o requirements.txt $(ARGS)
	$(PIN) tests/outside/requirements.in -o tests/outside/requirements.txt $(ARGS)

# A copy of the pins that .venv was made for. Other pins get a new one, so that nothing lingers.
.venv/pins: requirements.txt
	@cmp -s requirements.txt $@ && exit 0; \
	for python in $(PYTHONS); do \
		"$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue; \
		new_enough=$$python; \
		"$$python" -c 'import ensurepip, venv' 2>/dev/null || continue; \
		base=$$("$$python" -c 'import sys; print(sys._base_executable)'); \
		echo "Making .venv with $$("$$base" --version)"; \
		"$$base" -m venv $$(test -f $@ && echo --clear) .venv && cp requirements.txt $@; \
		exit; \
	done; \
	if [ -n "$$new_enough" ]; then \
		echo "$$new_enough cannot make a virtual environment." \
			"On Debian or Ubuntu: sudo apt-get install python3-venv"; \
	else \
		echo "No Python 3.11 or later was found. Install one, or name it: make PYTHON=path"; \
	fi >&2; \
	exit 1

.venv/has-runtime: .venv/pins pyproject.toml
	@echo "Installing Counterfoil"
	@$(PIP) --constraint requirements.txt --editable .
	@touch $@

.venv/has-uv: .venv/pins
	@$(PIP) uv
	@touch $@

.venv/has-tools: .venv/has-uv pyproject.toml
	@echo "Installing Counterfoil and the test tools"
	@$(UV) pip install --python .venv --constraint requirements.txt --editable '.[dev]'
	@touch .venv/has-runtime $@

# Other people's servers for tests/outside, apart from Counterfoil and its pins.
.venv/has-outside: .venv/has-uv tests/outside/requirements.txt
	@echo "Installing the servers that the tests run"
	@$(UV) venv --clear --python $(BIN)/python .venv/outside
	@$(UV) pip sync --python .venv/outside tests/outside/requirements.txt
	@touch $@

# The compiler for the TypeScript client. The tests build, pack and install the client themselves.
.venv/has-typescript: .venv/pins client/typescript/package.json
	@command -v npm >/dev/null && node -e 'process.exit(+(parseInt(process.versions.node) < 20))' \
		|| { echo "The tests need Node.js 20 or later, with npm." >&2; exit 1; }
	@echo "Installing the TypeScript compiler"
	@cd client/typescript && npm install --include=dev --no-audit --no-fund --loglevel=error
	@touch $@

# Playwright's download is started once, because it may lack the system's libraries.
chromium: .venv/has-tools
	@{ command -v chromium-headless-shell || command -v chromium; } >/dev/null && exit 0; \
	$(BIN)/playwright install chromium \
		&& $(BIN)/playwright screenshot about:blank .venv/chromium.png >/dev/null && exit 0; \
	[ "$$(id -u)" = 0 ] || as_root=sudo; \
	if command -v apt-get >/dev/null && command -v $${as_root:-apt-get} >/dev/null; then \
		echo "Playwright's Chromium is not usable here. Installing the system's package."; \
		$$as_root apt-get update -qq \
			&& $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium \
			&& exit 0; \
	fi; \
	echo "The browser tests need Chromium. Install it, with \`chromium\` on PATH." >&2; \
	exit 1
