/* What the checks on daemons and on jobs both say about memlock. */
#pragma once

#include "checks/inquiry.h"

#define MEMLOCK_TINY (64 * KIB) /* too little even without RDMA */

/* "soft 64 KiB, hard unlimited" */
Phrase limit_text(LimitKind kind, Limit limit);

bool memlock_is_propagated(const SlurmConf *slurm);

/* `daemon` may be NULL for a slurmd that was not seen. */
void advise_daemon_memlock(Finding *finding, const Daemon *daemon);
void advise_no_propagation(Finding *finding, const SlurmConf *slurm);
void add_propagation_evidence(Finding *finding, const SlurmConf *slurm);
