/* What goes wrong by accident: with the network, processes, disks, clocks, settings and files. */
#pragma once

#include "sim/simulate/run.h"

/* Chooses the kinds of fault that this run has. Free run->faults with free. */
void faults_init(struct run *run);
/* Once for each beat of the storm. */
void faults_inject(struct run *run);
/* Ends all faults but delay and some loss. */
void faults_calm_down(struct run *run);
void faults_end_loss(struct run *run);
bool faults_lose_frame(struct run *run, uint16_t frame_type);
