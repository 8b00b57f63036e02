/* The end of a program that the machine refuses memory, a thread or a descriptor. */
#pragma once

/* Says that there is no `what` and why, and ends the process as a crash would. Takes no memory. */
_Noreturn void lg_shortage(const char *what, const char *cause);

/* If it is set, before any thread starts, it is called in place of abort and must not return. */
extern void (*lg_end_for_shortage)(void);
