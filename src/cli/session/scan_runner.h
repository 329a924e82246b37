/* Scans processes for `ps`, `dump` and `heap`, warns of gaps, and exits even if a read hangs. */
#pragma once

#include "cli/args/options.h"
#include "inspect/process_scan.h"

/*
 * Scans, and gives the result to `work`. Both return the exit status. SIGINT and SIGTERM end the
 * command at once, unless `work_takes_signals` through signals_open().
 */
int scan_run(const struct options *options, const struct scan_request *request,
             int (*work)(const struct options *options, struct process_scan *scan),
             bool work_takes_signals);

/* For a command that needs a target, and takes no `-- COMMAND`. */
int scan_check_targets(struct options *options, struct error *error);

/* Whether each PID of -p is a supported Python. If not, says why, unless another message does. */
bool scan_found_pids(const struct process_scan *scan, const struct targets *targets);
