PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadgroup --no-loadscope-reorder
# Each of these lists the sources that were installed: without the extras, and with them.
BASIC := $(VENV)/.installed-basic
INSTALLED := $(VENV)/.installed

# The editable install is a tree of links, so it is redone whenever a source file comes or goes.
SOURCES := $(sort $(shell find engine agents experiments -type f -not -path '*/__pycache__/*'))
$(shell for list in $(BASIC) $(INSTALLED); do echo '$(SOURCES)' | cmp -s - $$list || rm -f $$list; done)

CHECK_VERSION := -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit( \
	"Cornered needs Python 3.11 to 3.14, but %s is %s." \
	% (sys.executable, sys.version.split()[0]))'
ADVICE := Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.13
# A .venv with no usable Python is made again. A folder that the user has named is left as it is.
CLEAR := $(if $(filter .venv,$(VENV)),--clear)

.PHONY: install demo test test-slow lint format docs

install: $(INSTALLED)

$(INSTALLED): EXTRAS := [dev]
$(BASIC) $(INSTALLED): pyproject.toml
	@echo "Installing into $(VENV) ..."
	@if ! { test -x $(BIN)/pip && $(BIN)/python $(CHECK_VERSION) 2>/dev/null; }; then \
		$(PYTHON) $(CHECK_VERSION) || { echo "$(ADVICE)" >&2; exit 1; }; \
		if $(BIN)/python $(CHECK_VERSION) 2>/dev/null; then $(PYTHON) -m venv $(VENV); \
		else test -x $(BIN)/pip -a -z "$(CLEAR)" || $(PYTHON) -m venv $(CLEAR) $(VENV); fi; \
	fi
	@$(BIN)/python $(CHECK_VERSION)
	@$(BIN)/python -m pip install --quiet --editable '.$(EXTRAS)' --config-settings editable_mode=strict
	@echo '$(SOURCES)' | tee $(BASIC) > $@

demo: $(BASIC)
	$(BIN)/python -m cornered.experiments.demo

test: install
	$(PYTEST) -m "not slow or representative"

test-slow: install
	$(PYTEST) -m "slow and not representative"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package cornered.engine --package cornered.agents --package cornered.experiments
	$(BIN)/mypy tools
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: install
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . site
