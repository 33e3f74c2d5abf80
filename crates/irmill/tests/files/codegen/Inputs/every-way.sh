# shellcheck shell=bash
# Runs a test with check.ll at both levels: in memory, as a built program, and through the assembler. Other arguments
# are libraries.
set -e
check=$(dirname "$0")/check.ll
irmill llc -filetype=obj "$check" -o check.o
for level in -O0 -O2; do
  irmill run $level "$@" "$check"
  irmill build $level "$@" "$check" -o built
  ./built
  irmill llc $level "$1" -o listing.s
  cc listing.s check.o "${@:2}" -lm -o assembled
  ./assembled
done
