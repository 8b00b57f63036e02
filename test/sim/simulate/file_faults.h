/* What people and failing machines do to a validator's files: lose, cut, restore and copy them. */
#pragma once

#include "sim/simulate/run.h"

/* Once for each beat of the storm. */
void file_faults_inject(struct run *run);
