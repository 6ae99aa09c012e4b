.DEFAULT_GOAL := help
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
MODULE := $(shell go list -m)
LDFLAGS := -X $(MODULE)/shared/cli.version=$(VERSION)
PYTHON ?= python3
LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: help compile demo explore up run lab chaos exercise prepare test test-browser test-exercises test-race test-brokers test-release check-asyncapi fuzz lint bench new-service install dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile

demo explore up run lab chaos prepare: compile
compile:
	@sh tools/compile.sh ./cmd/demo tool

demo: ## Play every fault against every variant
	@go run ./cmd/demo $(ARGS)

explore: ## Search each variant for the schedule that breaks it
	@go run ./cmd/demo explore $(ARGS)

up: ## Keep both services running, for curl
	@trap 'exit 0' INT; go run ./cmd/demo up $(ARGS)

run: ## Run your service beside make up: make run NAME=referrals
	@trap 'exit 0' INT; go run ./cmd/demo run "$(NAME)" -- $(ARGS)

lab: ## Serve the workshop page
	@trap 'exit 0' INT; go run ./cmd/demo lab $(ARGS)

chaos: ## Register and spend under a storm of faults
	@go run ./cmd/demo chaos $(ARGS)

exercise: ## Check your answer: make exercise N=1 [WITH=python] [ROOM=address/code NICK=name]
	@test -f "workshop/exercises/$(N)/main.go" || { echo "Choose an exercise from 1 to 6: make exercise N=1" >&2; exit 2; }
ifneq ($(strip $(WITH)),)
	@echo "$(N) $$WITH" | grep -qix ' *1 *python *' || { echo "WITH=python is for exercise 1. Its README has other languages." >&2; exit 2; }
	@sh tools/compile.sh ./cmd/demo tool
	@go run ./cmd/demo exercise --room="$$ROOM" --nick="$$NICK" -- $(PYTHON) -B workshop/exercises/1/python/exercise.py
else ifeq ($(strip $(ROOM)),)
	@sh tools/compile.sh -tags exercise ./workshop/exercises/$(N)
	@go run -tags exercise ./workshop/exercises/$(N)
else
	@sh tools/compile.sh -tags exercise ./workshop/exercises/$(N)
	@go run ./workshop/exercises/toroom --room="$$ROOM" --nick="$$NICK" $(N)
endif

prepare: ## Fetch and build all that a workshop needs offline
	go mod download
	go run ./cmd/demo
	go build ./cmd/demo/...
	go run -tags exercise,solution ./workshop/exercises/1

test: ## Test the libraries, services, programs and faults, on real PostgreSQL
	go test -timeout 20m ./...

test-browser: ## Test the lab in Chromium
	go test -count 1 -timeout 20m -tags browser ./workshop/lab

test-exercises: ## Check that the starters fail as they should; your own answers break this
	go test -count 1 -tags starters -run '^TestStarter' ./workshop/exercises

PROGRAMS := ^$(MODULE)/(cmd|docs|examples|workshop)(/|$$)
test-race: ## Test the services, libraries and room with the race detector, which needs a C compiler
	@GORACE=halt_on_error=1 go test -race -timeout 30m $$(go list ./... | grep -Ev '$(PROGRAMS)') $(wildcard ./workshop/internal/room)

test-brokers: ## Run Watermill's suite on our bus, and the ledger on other brokers
	go test -count 1 -run WatermillsOwnSuite ./shared/bus -full
	go test -C examples/brokers -count 1 .

test-release: ## Run today's programs beside those of the last release
	go test -count 1 -tags release -run LastRelease ./cmd

check-asyncapi: ## Validate each service's AsyncAPI document, which needs Node.js
	sh tools/check_asyncapi.sh

# Each tries a number of inputs. FUZZTIME=10m sets a time instead, at whose end Go 1.26 can report a false "context deadline exceeded".
fuzz: ## Fuzz the envelope reader, a whole delivery and the file splitter
	go test -run '^$$' -fuzz FuzzParse -fuzztime $(or $(FUZZTIME),150000x) ./shared/events
	go test -run '^$$' -fuzz FuzzDelivery -fuzztime $(or $(FUZZTIME),400x) -fuzzminimizetime 0 ./bonus
	go test -run '^$$' -fuzz FuzzSplit -fuzztime $(or $(FUZZTIME),100000x) ./workshop/msgfile

lint: ## Build, vet and lint all code
	go build ./...
	go vet -tags browser,starters,exercise,release ./...
	$(LINT) run --build-tags browser,starters,exercise,release ./...
	cd examples/brokers && go vet . && $(LINT) run .
ifneq ($(wildcard workshop),)
	$(LINT) run --build-tags exercise,solution ./workshop/exercises/...
	$(LINT) run --build-tags exercise,wrong ./workshop/exercises/...
	cd cmd/bench && go vet . && $(LINT) run .
endif

bench: ## Measure beside stock Watermill and River
	@go run -C cmd/bench . $(ARGS)

new-service: ## Create a service: make new-service NAME=referrals
	@go run ./tools/newservice "$(NAME)"

install: ## Install the programs into GOBIN
	go install -ldflags "$(LDFLAGS)" ./cmd/... tool

SYSTEMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
dist: ## Build archives for Linux, macOS and Windows, and the recorded lab, into dist/
	sh tools/dist.sh "$(VERSION)" "$(LDFLAGS)" "$(SYSTEMS)"
