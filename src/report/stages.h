/* A run's stages, for the text report and the page alike. */
#pragma once

#include "analysis/gate.h"
#include "report/table.h"

/* A row for each. `gates` are the run's, and may be NULL. For table_free. */
Table stages_table(const Result *run, const GateReport *gates);
