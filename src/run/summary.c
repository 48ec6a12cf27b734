/* Gathers what the pairs know once their threads have ended. */
#include "dnstide/run/judge.h"
#include "dnstide/run/session.h"

#include <stdlib.h>

static end_reason_t end_reason_of(const session_t *session)
{
    static const end_reason_t by_stop[] = {[STOP_SIGNAL] = END_INTERRUPTED,
                                           [STOP_UNREACHABLE] = END_UNREACHABLE,
                                           [STOP_ERROR] = END_ERROR};
    if (session->control.stop != STOP_NONE) {
        return by_stop[session->control.stop];
    }
    for (uint32_t i = 0; i < session->plan.pairs; i++) {
        if (!session->runners[i]->pair.sender.ended_by_input) {
            return END_TIME_LIMIT;
        }
    }
    return END_OF_FILE;
}

static void add_pair(const pair_t *pair, evidence_t *evidence, run_summary_t *summary)
{
    const transport_health_t *health = &pair->transport->health;
    time_ns_t end = MAX(pair->sender.end_ns, pair->last_answer_ns);
    summary->run_time_ns = MAX(summary->run_time_ns, end - pair->start_ns);
    if (health->last_error.text[0]) {
        summary->network_error = health->last_error.text;
    }
    evidence->hindrances.held_by_window += pair->hindrances.held_by_window;
    evidence->hindrances.missed_for_ids += pair->hindrances.missed_for_ids;
    evidence->hindrances.missed_for_input += pair->hindrances.missed_for_input;
    evidence->hindrances.missed_for_socket += pair->hindrances.missed_for_socket;
    evidence->hindrances.queued += pair->hindrances.queued;
    evidence->hindrances.ambiguous += pair->hindrances.ambiguous;
    evidence->hindrances.paused_ns =
        MAX(evidence->hindrances.paused_ns, pair->hindrances.paused_ns);
    evidence->hindrances.starved_ns =
        MAX(evidence->hindrances.starved_ns, pair->hindrances.starved_ns);
    evidence->ports_exhausted += health->ports_exhausted;
    evidence->notices_dropped += pair->notices.dropped;
    evidence->widest_burst = MAX(evidence->widest_burst, pair->sender.rotation.widest_burst);
}

/* NULL for a capture, whose clients share numbers over time. */
static client_stats_t *gather_clients(const session_t *session)
{
    const plan_t *plan = &session->plan;
    client_stats_t *all = plan->pace == PACE_CAPTURE ? NULL : calloc(plan->clients, sizeof *all);
    for (uint32_t client = 0; all && client < plan->clients; client++) {
        all[client] =
            session->runners[client % plan->pairs]->pair.client_stats[client / plan->pairs];
    }
    return all;
}

static bool stop_workload(session_t *session, err_t *err)
{
    workload_t *workload = session->config->workload;
    mailbox_slot_t slot = {&session->mailbox, "input"};
    remarks_t warnings = mailbox_remarks(&slot);
    session->workload_started = false;
    return workload->stop(workload, &warnings, err);
}

static bool had_enough_memory(const pair_t *pair, err_t *err)
{
    if (pair->ledger.exhausted) {
        return err_set(err, "out of memory for intervals that wait to be printed; is the output "
                            "blocked? Raise -S");
    }
    return !pair->out_of_memory || err_memory(err);
}

bool session_sum_up(session_t *session, run_result_t *result, err_t *err)
{
    reporter_t *reporter = &session->reporter;
    bool ok = stop_workload(session, err);
    client_stats_t *clients = gather_clients(session);
    run_summary_t summary = {.end_reason = ok ? end_reason_of(session) : END_ERROR,
                             .network_error = "",
                             .clients = clients,
                             .client_count = clients ? session->plan.clients : 0};
    evidence_t evidence = {.config = session->config,
                           .plan = &session->plan,
                           .total = reporter->total,
                           .summary = &summary};
    *result = (run_result_t){.end_reason = summary.end_reason};
    for (uint32_t i = 0; i < session->plan.pairs; i++) {
        const pair_t *pair = &session->runners[i]->pair;
        add_pair(pair, &evidence, &summary);
        result->items_taken += pair->sender.items_taken * session->config->shard_count;
        ok = ok && had_enough_memory(pair, err);
    }
    judge_run(&evidence, &session->mailbox);
    reporter_emit_events(reporter);
    reporter_emit(
        reporter,
        (record_t){.kind = RECORD_SUM,
                   .stats = reporter->total,
                   .resources = reporter->has_resources ? &reporter->total_resources : NULL,
                   .summary = &summary});
    free(clients);
    return ok;
}
