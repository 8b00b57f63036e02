/*
 * The switches that rewrite.py puts into a source file. Each asks mutant_is only where its mutant
 * would make a difference, so a test that never asks cannot kill that mutant, and is not run on it.
 */
#pragma once

/* Notes that the mutant was reached, and tells whether it is the one that this process tries. */
_Bool mutant_is(int number);

/* `condition`, or for this mutant always `forced`. */
_Bool mutant_force(int number, _Bool forced, _Bool condition);

/* The comparison, which for this mutant gives the other answer when the sides are equal. */
#define MUTANT_BOUND(number, left, compare, right)                                                 \
	({                                                                                         \
		__auto_type mutant_left = (left) + 0;                                              \
		__auto_type mutant_right = (right) + 0;                                            \
		(mutant_left compare mutant_right) !=                                              \
			(mutant_left == mutant_right && mutant_is(number));                        \
	})
