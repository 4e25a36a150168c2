PLUGINS := $(patsubst plugins/%/go.mod,%,$(wildcard plugins/*/go.mod))
MODULES := . sdk $(addprefix plugins/,$(PLUGINS))

# Both settings are part of the build cache's key, so every go command here gets the same ones.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
export CGO_ENABLED := $(shell CGO_ENABLED=$(CGO_ENABLED) scripts/cgo-enabled)

# Property tests take the same cases on every run. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

HOST_TAGS := $(if $(filter 1,$(CGO_ENABLED)),libzstd)
# The packages whose code differs under HOST_TAGS.
TAGGED_PACKAGES := $(if $(HOST_TAGS),./host/codec ./host/format)

GO_BUILD := go build -ldflags "-s -w"
# Not cached: go cannot see that a server or a plugin binary has changed.
GO_TEST := go test -count=1

in_each_module = for module in $(MODULES); do (echo "== $$module" && cd $$module && $(1)) || exit; done

.PHONY: build build-faults demo test run-tests soak lint run-linters generate bench clean

build:
	$(GO_BUILD) -tags "$(HOST_TAGS)" -o bin/rivet ./cmd/rivet
	for name in $(PLUGINS); do (cd plugins/$$name && $(GO_BUILD) -o ../../bin/rivet-plugin-$$name .) || exit; done

# A host with crash hooks, for tests. It looks for its plugins beside itself.
build-faults: build
	$(GO_BUILD) -tags "faults $(HOST_TAGS)" -o bin/faults/rivet ./cmd/rivet
	ln -f bin/rivet-plugin-* bin/faults/

demo: build
	cd examples/demo && rm -rf shop.db* out .rivet .rivet_state.db* && go run . shop.db
	bin/rivet run -c examples/demo/rivet.yaml --validate --reconcile
	@echo && echo "The exported files:" && find examples/demo/out -type f | sort

test: build-faults
	CGO_ENABLED=0 go build -o /dev/null ./cmd/rivet
	scripts/with-servers $(MAKE) --no-print-directory run-tests

run-tests:
	@$(call in_each_module,$(GO_TEST) ./...)
	$(if $(TAGGED_PACKAGES),$(GO_TEST) -tags "$(HOST_TAGS)" $(TAGGED_PACKAGES))
	pytest tests

soak: build-faults
	RIVET_SOAK_KILLS=1000 scripts/with-servers pytest tests/test_crash.py -k random -s

lint:
	scripts/with-linters $(MAKE) --no-print-directory run-linters

# go vet sees the files that golangci-lint's build tags leave out.
run-linters:
	@$(call in_each_module,go vet ./... && golangci-lint run)
	buf lint
	ruff check
	ruff format --check
	mypy

generate:
	scripts/with-linters buf generate

bench: build
	scripts/bench $(BENCH_ARGS)

clean:
	rm -rf bin
