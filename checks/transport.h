/* Whether a launch talks RDMA or TCP to its other nodes. */
#pragma once

#include "checks/inquiry.h"

bool variable_is_nccls(Variable name);

/* The variable with which a rank turns RDMA off, or VAR_NONE. */
Variable rdma_disabled_by(const Rank *rank);

/* The same for any rank of the launch, which `found` gets if it is not NULL. */
Variable launch_disables_rdma(const Launch *launch, const Rank **found);

bool launch_holds_nic(const Launch *launch);

/* A multi-node launch whose ranks use sockets, and either hold no RDMA device or are told not to use it. */
bool is_tcp_launch(const Inquiry *inquiry, const Launch *launch);

double remote_ranks(const Launch *launch);
