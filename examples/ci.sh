#!/bin/bash
# A performance job for CI: is the new server within its limits, and no worse than the old one?
#
#   examples/ci.sh OLD NEW [OPTION...]
#   examples/ci.sh 'nsd -d -c nsd.conf' 'knotd -c knot.conf' -p 5300 -d queries.txt
#
# OLD and NEW each run a server in the foreground, on the same port. The options go to `dnstide
# ramp`. It leaves ramp.jsonl, gates.xml, comparison.md and server.log in the current folder, and
# exits as dnstide does: 2 for a failed gate or a regression, 3 for no valid measurement.
set -euo pipefail

if (($# < 2)); then
    echo 'Usage: ci.sh OLD_SERVER_COMMAND NEW_SERVER_COMMAND [RAMP_OPTION...]' >&2
    exit 1
fi
dnstide=${DNSTIDE:-dnstide}
export OLD=$1 NEW=$2
shift 2

# The server inherits a lock and holds it until its last process has gone, so the next one never
# finds the port taken.
start() {
    echo "exec 9>server.lock; flock 9; sh -c \"exec \$$1\" >>server.log 2>&1 & echo \$! >server.pid"
}
# shellcheck disable=SC2016 # the shell that ramp starts expands it
stop='kill "$(cat server.pid)" && flock -w 30 server.lock rm server.pid server.lock'

: >server.log
"$dnstide" ramp --rates "${RATES:-10k,50k}" --hold "${HOLD:-10s}" --repeat "${REPEATS:-5}" \
    --variant "old=$(start OLD)" --variant "new=$(start NEW)" --after "$stop" -o ramp.jsonl "$@"

# Both reports are written, whichever fails.
status=0
"$dnstide" compare ramp.jsonl --fail-on-regression "${REGRESSION:-10%}" --markdown |
    tee comparison.md || status=$?
"$dnstide" check ramp.jsonl --variant new --junit gates.xml \
    --fail-if "p99>${P99:-5ms}" --fail-if "any:loss>${LOSS:-0.1%}" || status=$?
exit "$status"
