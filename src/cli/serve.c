#include "dnstide/base/interrupt.h"
#include "dnstide/base/limits.h"
#include "dnstide/base/random.h"
#include "dnstide/cli/commands.h"
#include "dnstide/cli/load.h"
#include "dnstide/cli/messages.h"

#include <inttypes.h>

#define ARG(field) .offset = offsetof(serve_args_t, field)
#define NO_PORT UINT32_MAX
#define DEFAULT_PORT 5300

typedef struct {
    server_config_t server;
    const char *host;
    uint32_t port, dot_port, doh_port;
    duration_ns_t time_limit_ns;
} serve_args_t;

static const option_t serve_options[] = {
    {'s', "server", "ADDR", "the address to listen on (default 127.0.0.1)", option_string,
     ARG(host)},
    {'p', "port", "PORT", "for UDP and TCP (default 5300); any port may be 0, for a free one",
     option_u32, ARG(port), .max = UINT16_MAX},
    {0, "dot-port", "PORT", "also serve DNS over TLS", option_u32, ARG(dot_port),
     .max = UINT16_MAX},
    {0, "doh-port", "PORT", "also serve DNS over HTTP/2, with TLS and without", option_u32,
     ARG(doh_port), .max = UINT16_MAX},
    {0, "doh-record-per-answer", NULL,
     "put each DoH answer in a TLS record of its own, as dnsperf 2.10 needs", option_switch,
     ARG(server.record_per_answer)},
    {0, "tls-cert", "FILE", "a PEM certificate chain (default: a throw-away certificate)",
     option_string, ARG(server.certificate_path)},
    {0, "tls-key", "FILE", "its PEM key, unless that is in the same file", option_string,
     ARG(server.key_path)},
    {'T', "threads", "N", "threads, each with its own sockets (default 1)", option_u32,
     ARG(server.threads), .min = 1, .max = 1024},
    {0, "offload", "auto|on|off", "take coalesced UDP queries, and answer them in segmented sends",
     option_choice, ARG(server.offload),
     .choices = (const char *const[]){"auto", "on", "off", NULL}},
    {'l', "time-limit", "T", "end after T (default: at SIGINT or SIGTERM)", option_duration,
     ARG(time_limit_ns), .min = 0.001},
    {0, "seed", "N", "repeat the choices of --drop", option_u64, ARG(server.seed)},
    {0},
};

static bool configure(serve_args_t *args, err_t *err)
{
    server_config_t *config = &args->server;
    const uint32_t ports[] = {args->port, args->port, args->dot_port, args->doh_port};
    for (transport_kind_t kind = TRANSPORT_UDP; kind <= TRANSPORT_DOH; kind++) {
        config->listen[kind] = ports[kind] != NO_PORT;
        config->ports[kind] = (uint16_t)ports[kind];
        for (transport_kind_t other = TRANSPORT_TCP; other < kind; other++) {
            if (config->listen[kind] && ports[kind] != 0 && ports[kind] == ports[other]) {
                return err_set(err, "%s and %s cannot share port %" PRIu32,
                               server_transport_name(other), server_transport_name(kind),
                               ports[kind]);
            }
        }
    }
    if (config->key_path && !config->certificate_path) {
        return err_set(err, "--tls-key needs --tls-cert");
    }
    if (config->certificate_path && args->dot_port == NO_PORT && args->doh_port == NO_PORT) {
        return err_set(err, "--tls-cert needs --dot-port or --doh-port");
    }
    return address_resolve(args->host, AF_UNSPEC, 0, &config->address, err);
}

static bool announce(const server_t *server, const server_config_t *config, err_t *err)
{
    for (transport_kind_t kind = TRANSPORT_UDP; kind <= TRANSPORT_DOH; kind++) {
        if (config->listen[kind]) {
            address_t address = config->address;
            address_set_port(&address, server_port(server, kind));
            printf("Listening for %s on %s\n", server_transport_name(kind),
                   address_text(&address).text);
        }
    }
    puts("Ready");
    return cli_output_close(stdout, NULL, err);
}

static bool serve(serve_args_t *args, err_t *err)
{
    if (!configure(args, err) || !interrupt_install(err)) {
        return false;
    }
    limits_spare_descriptors(); /* raises the limit: a server cannot know how many will come */
    server_t *server = server_start(&args->server, err);
    if (!server || !announce(server, &args->server, err)) {
        server_stop(server);
        return false;
    }
    interrupt_sleep_until(args->time_limit_ns ? clock_now_ns() + args->time_limit_ns : TIME_NEVER);
    printf("Queries received: %" PRIu64 "\n", server_stop(server));
    return true;
}

static int serve_main(int argc, char **argv)
{
    serve_args_t args = {.server = {.threads = 1, .seed = random_fresh_seed()},
                         .host = "127.0.0.1",
                         .port = DEFAULT_PORT,
                         .dot_port = NO_PORT,
                         .doh_port = NO_PORT};
    command_line_t line;
    err_t err;
    int exit_code = options_parse(&command_serve, argc, argv, &args, &line)
                        ? cli_finish(serve(&args, &err) ? 0 : 1, &err)
                        : line.exit_code;
    command_line_free(&line);
    return exit_code;
}

const command_t command_serve = {
    .name = "serve",
    .summary = "a fast test server that can misbehave on request",
    .examples = (const char *const[]){"dnstide serve -p 5300 --dot-port 8530 --doh-port 8443",
                                      "dnstide serve --delay 20ms --drop 1%",
                                      "dnstide serve --stall 2:500ms -l 10", NULL},
    .groups = (const option_group_t[]){{"Server", serve_options, 0},
                                       {"Faults", server_fault_options, ARG(server.faults)},
                                       {0}},
    .main = serve_main,
};
