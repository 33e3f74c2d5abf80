# Runs a test with check.ll in memory, as a built program, and through the assembler. Other arguments are libraries.
set -e
check=$(dirname "$0")/check.ll
irmill run "$@" "$check"
irmill build "$@" "$check" -o built
./built
irmill llc "$1" -o listing.s
irmill llc -filetype=obj "$check" -o check.o
cc listing.s check.o "${@:2}" -lm -o assembled
./assembled
