# make demo        open the quick start in JupyterLab
# make test        run the checks and the tests
# make test-full   also try real sizes, every front end, the installs, the oldest dependencies and the newest Python
# make bench       run the benchmarks, each beside its peer
#
# Each sets up what it needs under .venv/ and .envs/. CONTRIBUTING.md lists the smaller targets.

PYTHON ?= python3
OLDEST := 3.11
NEWEST := 3.14
# One more than the cores, since a test often waits for a kernel or a page.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

BIN := .venv/bin
UV := .envs/uv/bin/uv
NODE_MODULES := js/node_modules/.package-lock.json
INSTALL = $(UV) pip install --quiet --editable . --requirements pyproject.toml
COMPILE = $(UV) pip compile --quiet --python-version $(OLDEST) --no-header --no-annotate \
	pyproject.toml --all-extras
FOR_REAL_SIZE := .venv/.dev $(NODE_MODULES) browser $(patsubst %,.envs/%/.ready,colab collaboration server-documents)
# A worker takes whole files or folders, in the order that tests/scheduling.py gives.
PYTEST = pytest --numprocesses $(WORKERS) --maxprocesses 8 --dist loadscope --no-loadscope-reorder

# A test that reaches for Bedrock by mistake must not probe for a cloud's credentials.
test-% bench notebooks capture: export AWS_EC2_METADATA_DISABLED := true

# The tests start hundreds of interpreters, and each would compile Strands anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-full bench lint lint-js format docs serve-docs test-current test-installs test-newest \
	test-lowest test-colab test-real-size browser watch notebooks record capture pins

demo: .venv/.demo
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks/01-quickstart.ipynb \
		--LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate \
		--LabApp.extension_manager=readonly \
		$$([ "$$(id -u)" = 0 ] && echo --allow-root) $(ARGS)

test:
	$(MAKE) --jobs 2 --keep-going test-current lint lint-js docs

# The real sizes take longest, so they start first and the rest passes beside them.
test-full: $(FOR_REAL_SIZE)
	$(MAKE) --jobs 2 --keep-going --assume-old browser test-real-size test-current lint lint-js docs \
		test-installs test-lowest test-newest test-colab

bench: .venv/.bench browser
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lint-js: $(NODE_MODULES)
	cd js && npm run --silent check

format: .venv/.dev $(NODE_MODULES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	cd js && npm run --silent format

docs: .venv/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

serve-docs: .venv/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs serve

test-current: .venv/.dev $(NODE_MODULES) browser
	$(BIN)/$(PYTEST) -m "not installs and not full" $(ARGS)

test-real-size: $(FOR_REAL_SIZE)
	$(BIN)/pytest -m full -p no:cacheprovider $(ARGS)

test-installs: .venv/.dev
	$(BIN)/pytest tests/project -m installs -p no:cacheprovider $(ARGS)

# The browser tests gain nothing from a second Python.
test-newest test-lowest: test-%: .envs/%/.ready
	.envs/$*/bin/$(PYTEST) --ignore tests/browser -m "not installs and not full" -p no:cacheprovider $(ARGS)

# Colab has no LiteLLM.
test-colab: .envs/colab/.ready
	.envs/colab/bin/$(PYTEST) $(addprefix tests/,notebook patches render transcript widgets) \
		--ignore tests/patches/test_model_logs.py -m "not full" -p no:cacheprovider $(ARGS)

watch: $(NODE_MODULES)
	cd js && npm run watch

notebooks: .venv/.dev browser
	$(BIN)/python scripts/run_notebooks.py $(ARGS)

record: .venv/.demo
	$(BIN)/python scripts/record_lessons.py $(MODEL) $(ARGS)

capture: .venv/.dev browser
	$(BIN)/python scripts/capture_quickstart.py

# Pins that still fit pyproject.toml are kept. ARGS=--upgrade moves them all.
pins: $(UV)
	$(COMPILE) --universal --group bench --output-file pins/current.txt $(ARGS)
	$(UV) run --no-project scripts/lower_bounds.py | \
		$(COMPILE) --group test --constraints - --output-file pins/lowest.txt $(ARGS)

browser: .venv/.dev
	@{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null || \
		$(BIN)/playwright install chromium || \
		{ echo "The browser tests need Chromium on PATH; on Debian: apt-get install chromium"; exit 1; }

$(NODE_MODULES): js/package-lock.json
	@command -v npm >/dev/null || { echo "The checks of js/ need Node.js 20 or later: install it and run this again."; exit 1; }
	cd js && npm ci --silent

$(UV):
	$(PYTHON) -m venv .envs/uv
	.envs/uv/bin/python -m pip install --quiet --constraint pins/current.txt uv

# With pip in it, so that %pip works in a notebook.
.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --seed --python ">=$(OLDEST)" .venv

.venv/.demo: pyproject.toml pins/current.txt binder/overrides.json | .venv/pyvenv.cfg $(UV)
	@echo "Installing JupyterLab and the course into .venv"
	$(INSTALL) --python .venv --constraints pins/current.txt --extra demo --extra anthropic --extra openai
	@$(BIN)/jupyter trust notebooks/[0-9]*.ipynb >/dev/null
	@mkdir -p .venv/share/jupyter/lab/settings && cp binder/overrides.json .venv/share/jupyter/lab/settings/
	@$(BIN)/jupyter labextension disable @jupyterlab/apputils-extension:announcements >/dev/null 2>&1
	@touch $@

.venv/.dev: pyproject.toml pins/current.txt | .venv/pyvenv.cfg $(UV)
	$(INSTALL) --python .venv --constraints pins/current.txt --all-extras --group dev
	@touch $@

# The tables that ours is measured against. Their extensions would slow every page of the tests.
.venv/.bench: .venv/.dev
	$(INSTALL) --python .venv --constraints pins/current.txt --all-extras --group bench
	@touch $@

.envs/lowest/.ready: pyproject.toml pins/lowest.txt | $(UV)
	$(UV) venv --quiet --clear --python $(OLDEST) $(@D)
	$(INSTALL) --python $(@D) --constraints pins/lowest.txt --all-extras --group test
	@touch $@

.envs/newest/.ready: pyproject.toml pins/current.txt | $(UV) .envs/python$(NEWEST)
	PATH="$$PATH:$(CURDIR)/.envs/python$(NEWEST)/bin" $(UV) venv --quiet --clear --python $(NEWEST) $(@D)
	$(INSTALL) --python $(@D) --constraints pins/current.txt --all-extras --group test
	@touch $@

.envs/colab/.ready: pyproject.toml pins/colab.txt | $(UV)
	$(UV) venv --quiet --clear --python $(OLDEST) $(@D)
	$(INSTALL) --python $(@D) --constraints pins/colab.txt --extra openai --group test duckdb matplotlib notebook optuna
	@touch $@

# JupyterLab with one extension, which would change every other browser test.
.envs/collaboration/.ready: EXTENSION := jupyter-collaboration==5.0.4
.envs/server-documents/.ready: EXTENSION := jupyter-server-documents==0.3.3
.envs/collaboration/.ready .envs/server-documents/.ready: pyproject.toml pins/current.txt | $(UV)
	$(UV) venv --quiet --clear --python $(OLDEST) $(@D)
	$(INSTALL) --python $(@D) --constraints pins/current.txt jupyterlab plotly $(EXTENSION)
	@touch $@

# uv downloads a Python that is missing. Where micromamba is installed, conda-forge's is taken first.
.envs/python$(NEWEST): | $(UV)
	if command -v micromamba >/dev/null && ! $(UV) python find --system $(NEWEST) >/dev/null 2>&1; then \
		micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge python=$(NEWEST); \
	else mkdir -p $@; fi
