/* The choice between real cryptography and the simulator's cheap stand-ins for it. */
#pragma once

#include <stdbool.h>

/* Call it before each run. */
void use_real_crypto(bool is_real);

/* Under the linker's --wrap, calls of NAME reach wrapped_NAME, and original_NAME is the real one.
 */
#define WRAPPER(name) wrapped_##name __asm__("__wrap_" #name)
#define ORIGINAL(name) original_##name __asm__("__real_" #name)
