/* Follows findings from one look to the next: it logs and counts each once, and holds it for a while. */
#pragma once

#include "checks/checks.h"

typedef struct Tracker Tracker;

/* Counts in `raised`, which must outlive it. */
Tracker *tracker_new(double raised[CHECK_COUNT][SEVERITY_COUNT]);
void tracker_free(Tracker *tracker);

/* Takes the findings out of the judgement. Returns whether one was raised. */
bool tracker_update(Tracker *tracker, Judgement *judgement, const Facts *facts, const Config *config);

/* The findings to show, worst first. They stay the tracker's; the caller frees the array. */
GPtrArray *tracker_findings(const Tracker *tracker);
