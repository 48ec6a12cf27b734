#!/bin/bash
# What validation costs: a capture is replayed to Unbound, from an empty cache, with DNSSEC
# validation on and off. Behind it are a signed root, a signed test. and signed zones below that.
#
# Usage: [SETTING=VALUE...] validation.sh [OUTPUT-FOLDER]
#   ZONES=300     zones below test., each with 10 names
#   CLIENTS=2000  clients in the capture
#   RATE=2000     its queries a second
#   LENGTH=10     its seconds: the first is the cold window, and the second half the warm one
#   REPEATS=5     replays to each resolver
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
: "${ZONES:=300}" "${CLIENTS:=2000}" "${RATE:=2000}" "${LENGTH:=10}" "${REPEATS:=5}"
usage "$@"
whole_numbers ZONES CLIENTS RATE LENGTH REPEATS
need unbound:unbound nsd:nsd bind9-utils:dnssec-signzone bind9-dnsutils:dig python3:python3 \
    iproute2:ip util-linux:unshare

# The study runs in a network namespace of its own, which has only loopback. So nothing outside can
# be reached, anyone may listen on port 53, and the counts of sockets and packets are the study's.
if [[ $(ip link show up) ]]; then
    unshare --map-root-user --net true || die 'This study needs user and network namespaces.'
    exec unshare --map-root-user --net bash "$0" "$@"
fi
ip link set lo up
begin "$@"

root=127.0.0.2 tld=127.0.0.3 leaves=127.0.0.4
mapfile -t zones < <(seq -f 'zone%.0f.test' "$ZONES")

# delegate ZONE ADDRESS: the records for its parent.
delegate() {
    printf '%s\n' "$1. NS ns.$1." "ns.$1. A $2" "$(<"dsset-$1.")"
}

# serve NAME ADDRESS ZONE...
serve() {
    local zone
    for zone in "${@:3}"; do
        printf 'zone:\n name: %s\n zonefile: %s.zone.signed\n' "$zone" "${zone/#./root}"
    done >zones.conf
    start_nsd "$1" 53 1 "$2" <zones.conf
    echo "$zone SOA" >ready.txt
    await "$1" NOERROR -s "$2" -d ready.txt
}

echo "Signing $ZONES zones"
zone_head 1 $tld >test.zone
for zone in "${zones[@]}" forged.test; do
    { zone_head 1 $leaves && printf 'host%d A 192.0.2.1\n' {0..9}; } >"$zone.zone"
    sign "$zone" "$zone.zone"
    delegate "$zone" $leaves >>test.zone
done
sed -i 's/192\.0\.2\.1/192.0.2.66/' forged.test.zone.signed
sign test test.zone
{ zone_head 1 $root && delegate test $tld; } >root.zone
sign . root.zone
printf '%s\n' '. NS ns.' "ns. A $root" >root.hints
serve root $root .
serve tld $tld test
serve leaves $leaves "${zones[@]}" forged.test

for zone in "${zones[@]}"; do printf '%s\n' host{0..9}."$zone"; done |
    python3 "$EXAMPLES/make_capture.py" --clients "$CLIENTS" --rate "$RATE" --seconds "$LENGTH" \
        >clients.pcap

# start_resolver MODULES
start_resolver() {
    cat >resolver.conf <<END
server:
    interface: 127.0.0.1
    do-ip6: no
    username: ""
    chroot: ""
    pidfile: ""
    directory: "$PWD"
    use-syslog: no
    module-config: "$1"
    root-hints: root.hints
    trust-anchor-file: dsset-.
    do-not-query-localhost: no
    local-zone: test. nodefault
    msg-cache-size: 64m
    rrset-cache-size: 128m
remote-control:
    control-enable: no
END
    start resolver unbound -d -c resolver.conf
    # Unbound knows this name by itself, so its cache stays empty.
    echo 'localhost A' >ready.txt
    await resolver NOERROR -d ready.txt
}

# expect NAME TEXT
expect() {
    local answer
    answer=$(dig -r @127.0.0.1 "$1")
    [[ $answer == *"$2"* ]] || die "$answer"$'\n'"The answer for $1 lacks '$2'."
    echo "  $1 gets '$2'"
}

for _ in $(seq "$REPEATS"); do
    start_resolver iterator
    measure off replay clients.pcap -s 127.0.0.1 -t 2 -S 500ms --watch resolver.pid
    expect host0.zone1.test 'flags: qr rd ra;'
    expect host0.forged.test 192.0.2.66
    stop resolver

    start_resolver 'validator iterator'
    measure on replay clients.pcap -s 127.0.0.1 -t 2 -S 500ms --watch resolver.pid
    expect host0.zone1.test 'flags: qr rd ra ad;'
    expect host0.forged.test SERVFAIL
    stop resolver
done

compare --baseline off --metric p50,p99,cpu_per_query,memory,packets_per_query
finish --title 'Unbound with validation off and on' --window 0:1 --window "$((LENGTH / 2)):$LENGTH"
