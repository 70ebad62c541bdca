PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# Without compiled bytecode, every start of Python would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint wheel browser

demo: .venv/demo.installed
	$(BIN)/python scripts/demo.py $(if $(VIDEO),"$(VIDEO)")

test: lint wheel browser
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

test-slow: .venv/dev.installed
	$(BIN)/python -m pytest -m slow

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/dev.installed
	$(BIN)/python scripts/check_install.py

# Only where that needs no password. Without a browser the page's tests skip, or in CI fail.
browser:
	@command -v chromium || command -v chromium-browser || [ "$$(id -u)" != 0 ] \
		|| ! command -v apt-get || (apt-get update -qq && apt-get install -y -qq chromium)

# Without a GPU, `auto` takes PyTorch's CPU build, which saves 4 GB. Its index may be out of reach.
.venv/%.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python .venv --editable ".[$*]" --torch-backend auto \
		|| $(BIN)/uv pip install --python .venv --editable ".[$*]"
	touch $@
