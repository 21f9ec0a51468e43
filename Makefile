TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
WASM := wasm32-unknown-unknown
NODE_MODULES := end2end/node_modules/.package-lock.json
BENCH_MODULES := end2end/bench/node_modules/.package-lock.json
PYTHON_MODULES := end2end/.cache/python/installed

.PHONY: run test lint release guided dist fuzz bench simulate format docs wasm-target test-tools

run: wasm-target
	cargo build --locked
	$(TARGET_DIR)/debug/purser sandbox --data .purser/sandbox

test: lint test-tools $(PYTHON_MODULES)
	cargo build --locked
	scripts/with-postgres cargo test --locked --workspace
	cd end2end && ../scripts/with-postgres npx playwright test

lint: wasm-target $(NODE_MODULES) $(BENCH_MODULES)
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/src/*.rs
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo clippy --locked --package purser-app --features hydrate --target $(WASM) -- --deny warnings
	cd end2end && npm run lint

release: wasm-target
	cargo build --locked --release

guided: wasm-target
	scripts/build-guided

BUILD ?= guided
dist: $(BUILD)
	scripts/pack $(TARGET_DIR)/$(BUILD)/purser $(TARGET_DIR)/dist

FUZZ_SECONDS ?= 300
fuzz:
	@command -v cargo-fuzz > /dev/null || cargo install --locked cargo-fuzz
	for target in $$(cargo fuzz list); do \
		mkdir -p fuzz/corpus/$$target && RUSTC_BOOTSTRAP=1 cargo fuzz run --sanitizer none --debug-assertions $$target \
			fuzz/corpus/$$target fuzz/samples/$$target -- -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

bench: $(BUILD) test-tools $(NODE_MODULES) $(BENCH_MODULES)
	cd end2end/bench && TEST_PROFILE=$(BUILD) npm run --silent bench
	cd end2end && TEST_PROFILE=$(BUILD) TEST_FSYNC=on ../scripts/with-postgres node scripts/bench-served.ts

SEEDS ?= 0..10000
simulate:
	SIMULATION_SEEDS=$(SEEDS) cargo test --locked --release --package purser-gateway --test it no_history -- --nocapture

format: $(NODE_MODULES)
	cargo fmt --all
	cd end2end && npm run format

docs: wasm-target
	WRITE_DOCS=1 cargo test --locked --package purser the_manual

wasm-target:
	@test -d "$$(rustc --print sysroot)/lib/rustlib/$(WASM)" || rustup target add $(WASM)

test-tools:
	@scripts/install-test-tools

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci

$(PYTHON_MODULES): end2end/requirements.txt | test-tools
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
