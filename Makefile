# Each target fills a virtual environment of its own, so Python 3.11+ and make are all it takes.

PYTHON ?= python3

.PHONY: demo test quick lint bench soak mutate fuzz clean

demo: .venv-demo/.ready
	@.venv-demo/bin/capgate-kg scenario support-refund --format text

test: .venv-dev/.ready
	PATH="$$PWD/.venv-dev/bin:$$PATH" .venv-dev/bin/python -m pytest $(ARGS)

QUICK = tests/syntax tests/conditions tests/decision tests/gate tests/doors tests/test_imports.py

quick:
	@$(MAKE) --no-print-directory test ARGS="$(QUICK) $(ARGS)"

lint: .venv-dev/.ready
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy --strict
	.venv-dev/bin/lint-imports

bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

soak: .venv-dev/.ready
	.venv-dev/bin/python -m tests.differential.soak $(ARGS)
	CAPGATE_SHELL_LINES=200000 .venv-dev/bin/python -m pytest -s tests/shell/test_against_bash.py

mutate: .venv-evidence/.ready
	.venv-evidence/bin/python -m tests.mutation $(ARGS)

fuzz: .venv-evidence/.ready
	.venv-evidence/bin/python -m tests.fuzz $(ARGS)

clean:
	rm -rf .venv-demo .venv-dev .venv-bench .venv-evidence build dist

.venv-demo/.ready: EXTRAS =
.venv-dev/.ready: EXTRAS = [dev]
.venv-bench/.ready: EXTRAS = [bench]
.venv-evidence/.ready: EXTRAS = [evidence]

.venv-demo/.ready .venv-dev/.ready .venv-bench/.ready .venv-evidence/.ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: try make PYTHON=python3.12")'
	@echo "Installing into $(@D) ..."
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install -qq --disable-pip-version-check --editable ".$(EXTRAS)"
	@touch $@
