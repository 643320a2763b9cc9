PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal
# The main tests of each machine, old stores and the docs: about 70 seconds of CPU time.
QUICK := tests/core tests/data tests/compatibility tests/docs/test_readme.py \
	tests/machines/generate/test_generate.py tests/machines/retry/test_retry.py \
	tests/machines/npc/test_orders.py tests/machines/select/test_records.py \
	tests/machines/workflow/test_workflow.py

.PHONY: install demo test quick smoke lint typecheck fmt build bench bench-quick bench-apply bench-documents bench-engine bench-extract bench-kills bench-listing bench-npc bench-npc-speed bench-shop bench-orders bench-rules bench-receipts bench-runs bench-sandbox bench-select bench-service bench-startup bench-steps bench-tables bench-talk bench-workflows router reference constraints

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "agentsm needs Python 3.11 or later; run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	@# pip would compile on one core. Some packages hold files that are not meant to compile.
	@$(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	@touch $@

demo: $(READY)
	@mkdir -p build
	$(BIN)/agentsm generate \
		"The arguments are customers.csv and orders.csv. Add up the amount of the paid orders for each country. Print CSV with the header country,revenue, the highest revenue first, with two decimals." \
		--examples examples/revenue.jsonl -o build/revenue.py $(if $(SEED),--seed $(SEED))
	$(BIN)/python build/revenue.py examples/sales/customers.csv examples/sales/orders.csv

test: $(READY)
	$(PYTEST) $(ARGS)

quick: lint
	$(PYTEST) $(QUICK)

smoke: $(READY)
	$(BIN)/pytest -q -m smoke

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

typecheck: $(READY)
	$(BIN)/mypy

fmt: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

build: $(READY)
	$(BIN)/python -m build

bench: $(READY) $(if $(ARGS),,bench-npc)
	$(BIN)/python -m benchmarks.quality $(if $(DATA),--data "$(DATA)") $(if $(MODEL),--model "$(MODEL)") $(ARGS)

bench-quick: $(READY)
	$(MAKE) bench ARGS="--quick $(ARGS)"

bench-engine: $(READY)
	$(BIN)/python -m benchmarks.engine $(ARGS)

bench-extract: $(READY)
	$(BIN)/python -m benchmarks.extraction $(if $(MODEL),--model "$(MODEL)") $(ARGS)

bench-receipts: $(READY)
	$(BIN)/python -m benchmarks.receipts --data "$(DATA)" $(if $(MODEL),--model "$(MODEL)") $(ARGS)

bench-documents: $(READY)
	$(BIN)/python -m benchmarks.documents

bench-npc: $(READY)
	$(BIN)/python -m benchmarks.npc $(if $(DATA),--data "$(DATA)") $(if $(MODEL),--model "$(MODEL)") $(ARGS)

bench-npc-speed: $(READY)
	$(BIN)/python -m benchmarks.npc_speed $(ARGS)

bench-shop: $(READY)
	$(BIN)/python -m benchmarks.npc_shop $(if $(MODEL),--model "$(MODEL)") $(ARGS)

bench-orders: $(READY)
	$(BIN)/python -m benchmarks.npc_orders $(if $(MODEL),--model "$(MODEL)") $(ARGS)

bench-talk: $(READY)
	$(BIN)/python -m benchmarks.npc_talk $(if $(MODEL),--model "$(MODEL)") $(ARGS)

bench-workflows: $(READY)
	$(BIN)/python -m benchmarks.workflows $(if $(MODEL),--model "$(MODEL)")

bench-kills: $(READY)
	.ci/with-postgres $(BIN)/python -m benchmarks.kills $(ARGS)

bench-runs: $(READY)
	.ci/with-postgres $(BIN)/python -m benchmarks.throughput $(ARGS)

bench-service: $(READY)
	.ci/with-postgres $(BIN)/python -m benchmarks.service_load $(ARGS)

bench-steps: $(READY)
	.ci/with-postgres $(BIN)/python -m benchmarks.steps $(ARGS)

bench-listing: $(READY)
	.ci/with-postgres $(BIN)/python -m benchmarks.listing $(ARGS)

bench-apply: $(READY)
	$(BIN)/python -m benchmarks.applying $(ARGS)

bench-sandbox: $(READY)
	$(BIN)/python -m benchmarks.sandbox

bench-select: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	$(BIN)/python -m benchmarks.selecting $(if $(DATA),--data "$(DATA)") $(ARGS)

bench-rules: $(READY)
	$(BIN)/python -m benchmarks.saved_rules $(ARGS)

bench-tables: $(READY)
	$(BIN)/python -m benchmarks.tables $(ARGS)

bench-startup: $(READY)
	$(BIN)/python benchmarks/startup.py

router: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[train]'
	$(BIN)/python -m training.train_router

reference: $(READY)
	$(BIN)/python -m tests.reference

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet -e '.[bench,dev,train]'
	build/pins/bin/pip freeze --exclude-editable > constraints.txt
