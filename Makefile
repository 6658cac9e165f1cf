PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# The editable install is a tree of links, so it is redone whenever a source file comes or goes.
SOURCES := $(sort $(shell find engine agents experiments -type f -not -path '*/__pycache__/*'))
$(shell echo '$(SOURCES)' | cmp -s - $(INSTALLED) || rm -f $(INSTALLED))

.PHONY: install demo test lint format

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@echo "Installing into $(VENV) ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --editable '.[dev]' --config-settings editable_mode=strict
	@echo '$(SOURCES)' > $@

demo: install
	$(BIN)/python -m cornered.experiments.demo

test: install
	$(BIN)/pytest --numprocesses auto --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package cornered.engine --package cornered.agents --package cornered.experiments

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
