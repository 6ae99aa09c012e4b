#!/bin/sh
# Compiles packages for a "go run" that follows, and shows the progress, as Go does not.
# It says nothing if little is left to compile, and leaves errors for that run to report.
go list -export -v "$@" 2>&1 >/dev/null | {
	compiled=0
	while read -r line; do
		case $line in
		'go: downloading '*) echo "$line" ;;
		*[\ :]*) ;;
		*)
			compiled=$((compiled + 1))
			if [ $compiled -eq 20 ]; then
				total=$(($(go list -deps "$@" | wc -l)))
				echo "Compiling up to $total packages. The first run takes a minute or two; later ones start at once."
			elif [ $compiled -gt 20 ] && [ -t 2 ]; then
				printf '\r\033[K%d of %d  %.60s' $compiled $total "$line"
			fi
			;;
		esac
	done
	[ $compiled -le 20 ] || [ ! -t 2 ] || printf '\r\033[K'
} >&2
