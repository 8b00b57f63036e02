/* Users who pay and claim, and validators who vote one more in and out again. */
#pragma once

#include "sim/simulate/run.h"

void clients_init(struct run *run);
void clients_free(struct run *run);
/* Once for each beat of the storm. */
void clients_act(struct run *run);
/* Makes a few payments, unless some were made before. */
void clients_pay_once(struct run *run);
/* True once all payments and mints are committed. Sends again those that no node holds. */
bool clients_are_served(struct run *run);
