PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEV := $(VENV)/.dev
SEED ?= 1

# `make help` prints each `##@` heading, and each target that has a `##` comment. Those targets are never files.
.PHONY: $(shell sed -nE 's/^([a-z0-9-]+):.* \#\# .*/\1/p' Makefile)
.DEFAULT_GOAL := test

help: ## List the targets
	@awk -F ':.* ## ' '/^##@/ {print "\n" substr($$0, 5)} /^[a-z0-9-]+:.* ## / {printf "  %-18s %s\n", $$1, $$2}' Makefile

$(DEV) $(VENV)/.sandbox $(VENV)/.bench: $(VENV)/.%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

web/node_modules/.installed: web/package.json
	cd web && npm install --no-audit --no-fund --no-package-lock --ignore-scripts
	touch $@

##@ Try Warren

demo: $(VENV)/.sandbox ## Play a tour on local servers
	$(BIN)/warren demo

sandbox: $(VENV)/.sandbox ## Start Kubernetes, RabbitMQ and the operator on loopback
	$(BIN)/warren sandbox

SHOP := PATH="$(abspath $(BIN)):$$PATH" warren sandbox --apply tools/dashboard/shop.yaml --run-workers -- python -m tools.dashboard

dashboard: $(VENV)/.sandbox ## Open the web pages on a busy shop in the sandbox
	$(SHOP)

##@ Check a change

# Most integration tests wait on a broker's timers, so more test processes than cores pay off.
JOBS ?= 5

test: $(DEV) ## Run lint and suite, as CI does
	$(MAKE) --no-print-directory --jobs=2 lint lint-web suite

# The tests start Warren hundreds of times, and under PYTHONDONTWRITEBYTECODE each start would compile it.
# GOGC gives each API server 150 MiB more memory, and saves about an eighth of its processor time.
suite: $(DEV) ## Run the unit, integration, compatibility and short fuzz tests
	$(BIN)/python -m compileall -q operator
	GOGC=400 $(BIN)/pytest -n $(JOBS) --dist worksteal

lint: $(DEV) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ifeq ($(shell command -v npm)$(WARREN_REQUIRE_BROWSER),)
lint-web:
	@echo "Skipped the checks of web/: they need Node.js 18 or newer, with npm."
else
lint-web: web/node_modules/.installed ## Lint and type-check the dashboard's pages, and fail if their build is stale
	cd web && npx biome check --error-on-warnings . && npx tsc && node build.js --check
endif

unit: $(DEV) ## Run the tests that need no server
	$(BIN)/pytest tests/unit

##@ Generate and release

IMAGE ?= warren

manifests: $(DEV) ## Write crds/, the chart's copy of them, deploy/warren.yaml and the manual's reference
	$(BIN)/python -m tools.manifests

web: web/node_modules/.installed ## Format web/, and build the dashboard's pages from it (needs Node.js)
	cd web && npx biome format --write . && node build.js

screenshots: $(DEV) ## Photograph each page of the dashboard into build/screenshots, and renew the manual's picture
	$(SHOP) --screenshots build/screenshots
	cp build/screenshots/overview-light-wide.png docs/guides/dashboard.png

pins: ## Pin the image's dependencies to the newest that pyproject.toml allows
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet .
	echo '# What the image installs. Written by `make pins`.' > requirements.txt
	build/pins/bin/pip freeze --exclude warren >> requirements.txt

dist: $(DEV) ## Build the wheel, chart and manifests of VERSION=1.2.3 into dist/
	$(if $(VERSION),,$(error Give the version, as in: make dist VERSION=1.2.3))
	rm -rf dist
	$(BIN)/python -m tools.release '$(VERSION)' '$(IMAGE)' dist

record: $(DEV) ## Record the interface and stored state of the release at COMMIT=...
	$(BIN)/python -m tools.record $(COMMIT)

##@ Long tests

FAULTS ?= 200
MINUTES ?= 30
NODE ?= local
OAUTH2_SECONDS ?= 300
RABBITMQ ?= 4.3
CLIENTS_DIR := build/clients
CLIENT_LISTS := tests/integration/clients

upgrade: $(DEV) ## Upgrade from each release, with messages in every place (needs the git history)
	WARREN_UPGRADE=1 $(BIN)/pytest tests/compatibility/test_upgrade.py --verbose --timeout=900 $(PYTEST_ARGS)

browser: $(DEV) ## Run all the dashboard's tests in Chromium
	WARREN_BROWSER_LONG=1 WARREN_REQUIRE_BROWSER=1 $(BIN)/pytest tests/integration/dashboard $(PYTEST_ARGS)

e2e: $(DEV) ## Run the chart with real pods, on NODE=local (root on Debian) or NODE=kind
	$(BIN)/pytest tests/e2e --node=$(NODE) --exitfirst --verbose --timeout=1800

# Argo CD cannot be held to loopback, so the tests get a network of their own, after the programs are fetched.
argocd: $(DEV) ## Sync, edit, rename, prune and delete an application with the real Argo CD
	$(BIN)/python -c 'from tests import tools, support; tools.argocd(); tools.kubectl(); support.brokers.require(support.brokers.resolve(support.NEWEST))'
	WARREN_ARGOCD=1 unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - \
		$(BIN)/pytest tests/integration/chart/test_argocd.py --verbose --timeout=600 $(PYTEST_ARGS)

matrix: $(DEV) ## Make every kind of edit under traffic, on RABBITMQ=4.3; ROWS=REGEX plays some
	$(BIN)/python -m tests.matrix --rabbitmq $(RABBITMQ) --seed $(SEED) --rows '$(ROWS)' $(if $(COMMIT),--commit $(COMMIT))

chaos: $(DEV) ## Inject FAULTS=200 faults in MINUTES=30 minutes
	$(BIN)/python -m tools.chaos --faults $(FAULTS) --minutes $(MINUTES) --seed $(SEED)

drill: $(DEV) ## Bring about each fault beside a real Prometheus, one at a time or TOGETHER=20
	$(BIN)/python -m tools.drill --rabbitmq $(RABBITMQ) --together $(or $(TOGETHER),1)
	WARREN_DRILL=1 $(BIN)/pytest tests/integration/docs/test_tutorial.py -k failing-jobs

fuzz: $(DEV) ## Feed the parsers and an operator with random input from SEED=1
	WARREN_FUZZ_LONG=1 WARREN_FUZZ_SEED=$(SEED) $(BIN)/pytest tests/fuzz -rP --timeout=1200

soak: $(DEV) soak-flow soak-policy-keys ## Run the next two, and the long tests of topology
	WARREN_SOAK=1 $(BIN)/pytest -n 2 --dist worksteal -rP tests/integration/topology -k "stateful or backup or another_priority or stays_missing"
	WARREN_SOAK=1 $(BIN)/pytest tests/integration/cli/test_export.py

soak-flow: $(DEV) ## Hold the flow model to many random topologies on each RabbitMQ
	WARREN_SOAK=1 $(BIN)/pytest -n 2 --dist worksteal -rP tests/integration/topology/flow

soak-policy-keys: $(DEV) ## Try every policy key and queue argument on each queue type and RabbitMQ
	WARREN_SOAK=1 $(BIN)/pytest tests/integration/broker/test_policy_keys.py

replay-kills: $(DEV) ## Kill a replay of 100,000 dead letters three times
	WARREN_REPLAY_MESSAGES=100000 $(BIN)/pytest tests/integration/cli/test_dlq.py -k 'killed_three_times or past_the_prefetch' --timeout 900 -s -q

replace-kills: $(DEV) ## Kill `warren replace` at each step, under traffic
	WARREN_REPLACE_LONG=1 $(BIN)/pytest tests/integration/cli/test_replace.py tests/integration/topology/test_made_again.py -k 'traffic_and_kills or misses_the_deletion' --timeout 1800 -s -q

oauth2: $(DEV) ## Use tokens that last 20 s for OAUTH2_SECONDS=300 on each RabbitMQ
	WARREN_OAUTH2_SECONDS=$(OAUTH2_SECONDS) $(BIN)/pytest tests/integration/broker/test_oauth2.py -rP --timeout 900 $(PYTEST_ARGS)

rotations: $(DEV) ## Rotate a login 20 times under traffic, and kill the operator at each step
	WARREN_ROTATIONS=20 $(BIN)/pytest tests/integration/topology/test_logins.py -k killed --timeout 1800 -s -q

vault: $(DEV) ## Have a real Vault issue and revoke the Broker's login
	WARREN_VAULT=1 $(BIN)/pytest tests/integration/topology/test_vault.py -q

drain-kills: $(DEV) ## Kill a drain of 100,000 messages from RabbitMQ 3.13 to 4.3, under traffic
	$(BIN)/python -m benchmarks.drain

retry-kills: $(DEV) ## Kill the operator and the broker while 10,000 messages retry
	WARREN_SOAK=1 $(BIN)/pytest tests/integration/topology/test_retries.py -k killed --timeout 900

clients: $(DEV) $(CLIENTS_DIR)/.installed ## Run what `warren new` prints with each real library (needs Node.js 20)
	WARREN_CLIENTS=$(abspath $(CLIENTS_DIR)) $(BIN)/pytest tests/integration/clients $(PYTEST_ARGS)

$(CLIENTS_DIR)/.installed: $(CLIENT_LISTS)/requirements.txt $(CLIENT_LISTS)/package.json
	$(PYTHON) -m venv $(CLIENTS_DIR)
	$(CLIENTS_DIR)/bin/pip install --quiet --requirement $(CLIENT_LISTS)/requirements.txt
	cp $(CLIENT_LISTS)/package.json $(CLIENTS_DIR)/
	cd $(CLIENTS_DIR) && npm install --no-audit --no-fund --no-package-lock --ignore-scripts
	touch $@

##@ Benchmarks (docs/internals/performance.md has the figures)

WORKERS ?= 1 100 1000
PLOT ?= build/scaling.svg

bench: $(DEV) ## Syncing and editing topologies; PARTS=small runs one part
	$(BIN)/python -m benchmarks.topology $(PARTS)

bench-flow: $(DEV) ## The flow model
	$(BIN)/python -m benchmarks.flow $(PARTS)

bench-audit: $(DEV) ## Auditing 1,000 and 10,000 queues
	$(BIN)/python -m benchmarks.audit

bench-limits: $(DEV) ## Input at the stated limits
	$(BIN)/python -m benchmarks.limits

bench-replay: $(DEV) ## Replaying dead letters
	$(BIN)/python -m benchmarks.replay

bench-export: $(DEV) ## Exporting dead letters
	$(BIN)/python -m benchmarks.export

bench-summary: $(DEV) ## Summing up dead letters, and killing that
	$(BIN)/python -m benchmarks.summary

bench-sandbox: $(DEV) ## Starting the sandbox for a command
	$(BIN)/python -m benchmarks.sandbox

bench-dead-letters: $(DEV) ## Dead letters and retries a second among 1,000 Queues
	$(BIN)/python -m benchmarks.dead_letters

bench-dashboard: $(DEV) ## The web pages with 1,000 Queues and 100,000 dead letters (needs Chromium)
	$(BIN)/python -m benchmarks.dashboard

bench-retries: $(DEV) ## Retries through wait queues
	$(BIN)/python -m benchmarks.retries

bench-diagnosis: $(DEV) ## `warren status` and the idle cost of the metrics, with 1,000 Queues
	$(BIN)/python -m benchmarks.diagnosis $(PARTS)

bench-wake: $(DEV) ## Waking a Worker from zero
	$(BIN)/python -m benchmarks.wake $(WORKERS)

bench-scaling: $(DEV) $(VENV)/.bench ## Following a load; PLOT=docs/internals/scaling.svg renews the manual's plot
	mkdir -p $(dir $(PLOT))
	$(BIN)/python -m benchmarks.scaling --plot $(PLOT)
