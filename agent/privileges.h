/* Gives up what the agent's two processes do not need. Each of the `confine` calls exits if it fails. */
#pragma once

#include <stdbool.h>

/* As root, picks the user to become, and makes `state_dir` for it unless that is NULL. Call it first. */
void privileges_prepare(const char *state_dir);

void confine_http_process(void);

/* Returns whether it has both capabilities that reading other users' processes takes. */
bool confine_collector(void);
