#!/bin/sh
# Builds an archive for each system, and the recorded lab, with checksums. "make dist" calls it.
set -eu
version=$1 ldflags=$2 systems=$3
rm -rf dist
mkdir dist
recording="dist/bonuslab-$version-lab.html"
if [ -d cmd/demo ]; then # a team may have deleted it
	CGO_ENABLED=0 go run -ldflags "-s -w $ldflags" ./cmd/demo export "$recording"
fi
for target in $systems; do
	name="bonuslab-$version-${target%/*}-${target#*/}"
	mkdir -p "dist/$name"
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -ldflags "-s -w $ldflags" -o "dist/$name/" ./cmd/... tool
	[ ! -f "$recording" ] || cp "$recording" "dist/$name/lab.html"
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/$name"
done
cd dist
$(command -v sha256sum || echo shasum -a 256) ./bonuslab-* | tee SHA256SUMS
