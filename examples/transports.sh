#!/bin/bash
# What a transport costs: BIND over UDP, TCP, DoT and DoH, with connections that are kept and with a
# new one for each query. Each is tested flat out, for throughput, and at a low rate, for latency.
#
# Usage: [SETTING=VALUE...] transports.sh [OUTPUT-FOLDER]
#   RATE=100     queries a second in the tests of latency
#   CLIENTS=16   sockets or connections at a time
#   HOLD=2500ms  length of each test
#   REPEATS=3    tests of each kind
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
: "${RATE:=100}" "${CLIENTS:=16}" "${HOLD:=2500ms}" "${REPEATS:=3}"
usage "$@"
whole_numbers CLIENTS REPEATS
need bind9:named openssl:openssl
begin "$@"
declare port dot_port doh_port
free_port port dot_port doh_port

{ zone_head 1 && seq -f 'host%.0f A 192.0.2.1' 1000; } >example.zone
seq -f 'host%.0f.example.test A' 1000 >queries.txt
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost \
    -keyout key.pem -out certificate.pem 2>openssl.log || die "$(<openssl.log)"

start_bind server "$port" 1 "
    listen-on port $dot_port tls local { 127.0.0.1; };
    listen-on port $doh_port tls local http default { 127.0.0.1; };" <<END
tls local { cert-file "certificate.pem"; key-file "key.pem"; };
zone example.test { type primary; file "example.zone"; };
END
await server NOERROR -p "$port" -d queries.txt

# both LABEL ARGUMENT...
both() {
    local load=(-s 127.0.0.1 -d queries.txt -c "$CLIENTS" -t 1 --warmup 200ms -l "$HOLD")
    measure "$@" "${load[@]}" --watch server.pid
    measure "$@" "${load[@]}" --watch server.pid --rate "$RATE"
}

for _ in $(seq "$REPEATS"); do
    both UDP -p "$port"
    both TCP -p "$port" -m tcp
    both DoT -p "$dot_port" -m dot
    both DoH -p "$doh_port" -m doh
    both TCP-new -p "$port" -m tcp --num-queries-per-conn 1
    both DoT-new -p "$dot_port" -m dot --num-queries-per-conn 1
    both DoH-new -p "$doh_port" -m doh --num-queries-per-conn 1
done

finish --title 'What a transport costs BIND'
