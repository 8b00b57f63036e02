/* What every unit test includes. Tests run from the top of the source tree. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Defines a test that needs no fixture. List it in main with cmocka_unit_test. */
#define TEST(name) static void name(void **fixture __attribute__((unused)))
