#!/bin/sh
# Has @asyncapi/parser, which it installs into a temporary folder, read the AsyncAPI document of each service.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
npm install --prefix "$folder" --silent --no-audit --no-fund --ignore-scripts @asyncapi/parser@3.6.6

for main in $(grep -l 'service\.Main' cmd/*/main.go examples/*/main.go); do
	program=$(dirname "$main")
	go run "./$program" asyncapi >"$folder/$(echo "$program" | tr / -).yaml"
done
NODE_PATH="$folder/node_modules" node tools/check_asyncapi.cjs "$folder"/*.yaml
