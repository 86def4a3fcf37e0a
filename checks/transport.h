/* Whether a launch talks RDMA or TCP to its other nodes. */
#pragma once

#include "checks/inquiry.h"

bool variable_is_nccls(Variable name);

/* The variable with which a launch turns RDMA off, or VAR_NONE. `found`, if not NULL, gets a rank that has
 * it. */
Variable launch_disables_rdma(const Launch *launch, const Rank **found);

/* A variable that leaves other ways to RDMA open, but explains a rank that uses sockets and holds no device.
 */
Variable rdma_avoided_by(const Facts *facts, const Rank *rank);

bool launch_holds_nic(const Launch *launch);

/* A multi-node launch whose ranks use sockets, and either hold no RDMA device or are told not to use it. */
bool is_tcp_launch(const Inquiry *inquiry, const Launch *launch);

double remote_ranks(const Launch *launch);
