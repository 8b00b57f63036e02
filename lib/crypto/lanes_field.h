/*
 * Arithmetic modulo p = 2^255 - 19, on one number in each lane. A number is the sum of its limbs:
 * five that stand 51 bits apart with IFMA, and otherwise ten that stand 26 and 25 bits apart in
 * turn. A limb may outgrow its width w, but only as far as one of two bounds:
 *
 *             five limbs      ten limbs
 *   tight     2^w + 2^15      2^w + 2^18
 *   loose     2^w + 2^15      3 * 2^w + 2^18
 *
 * Sums and differences take tight numbers and give loose ones. Products and `tighten` take loose
 * numbers and give tight ones. A result may overwrite an argument.
 */
#pragma once

#include "crypto/lanes.h"

struct field {
	words limbs[LIMBS];
};

/* Each function names the bound of its arguments with these, which the tests define as checks. */
#ifndef EXPECT_TIGHT
#define EXPECT_TIGHT(number) (void)0
#define EXPECT_LOOSE(number) (void)0
#endif

#define FOR_EACH_LIMB(i) UNROLLED for (size_t i = 0; (i) < LIMBS; (i)++)

static const struct field zero;

STEP size_t limb_start(size_t i)
{
	return (255 * i + LIMBS - 1) / LIMBS;
}

STEP size_t limb_width(size_t i)
{
	return limb_start(i + 1) - limb_start(i);
}

STEP uint64_t limb_mask(size_t i)
{
	return (UINT64_C(1) << limb_width(i)) - 1;
}

/* What passes 2^255 comes back at the bottom, 19 times as large. */
STEP words times_19(words x)
{
	return x + (x << 1) + (x << 4);
}

/* Carries each limb's excess to the next. Limbs below 2^(w + 10) come out tight. */
STEP void carry_all(struct field *out, const words limbs[LIMBS])
{
	words carry = times_19(limbs[LIMBS - 1] >> limb_width(LIMBS - 1));

	FOR_EACH_LIMB (i) {
		words limb = limbs[i];

		out->limbs[i] = (limb & limb_mask(i)) + carry;
		carry = limb >> limb_width(i);
	}
}

#if LIMBS == 5

/* Column k gathers the lower and the upper 52 bits of the products that belong at limb k. */
struct columns {
	words low[2 * LIMBS], high[2 * LIMBS];
};

/* The instructions read only 52 bits of a factor, which is why no number may be looser. */
STEP void add_product(struct columns *columns, size_t k, words a, words b)
{
	words *low = &columns->low[k], *high = &columns->high[k + 1];

	*low = (words)_mm512_madd52lo_epu64((__m512i)*low, (__m512i)a, (__m512i)b);
	*high = (words)_mm512_madd52hi_epu64((__m512i)*high, (__m512i)a, (__m512i)b);
}

/*
 * An upper half stands one bit above its column, so it counts twice. A column has at most five
 * halves of each kind, and so is below 15 * 2^52. With 19 times another, that stays below 2^61.
 */
STEP void reduce(struct field *out, const struct columns *columns)
{
	words limbs[LIMBS];

	FOR_EACH_LIMB (k)
		limbs[k] = columns->low[k] + (columns->high[k] << 1) +
			   times_19(columns->low[k + LIMBS] + (columns->high[k + LIMBS] << 1));
	carry_all(out, limbs);
}

STEP void clear(struct columns *columns)
{
	UNROLLED
	for (size_t k = 0; k < 2 * LIMBS; k++)
		columns->low[k] = columns->high[k] = in_all_lanes(0);
}

ROUTINE void multiply(struct field *out, const struct field *a, const struct field *b)
{
	struct columns columns;

	EXPECT_LOOSE(a);
	EXPECT_LOOSE(b);
	clear(&columns);
	FOR_EACH_LIMB (i)
		FOR_EACH_LIMB (j)
			add_product(&columns, i + j, a->limbs[i], b->limbs[j]);
	reduce(out, &columns);
}

ROUTINE void square(struct field *out, const struct field *a)
{
	struct columns columns;

	EXPECT_LOOSE(a);
	clear(&columns);
	FOR_EACH_LIMB (i)
		FOR_EACH_LIMB (j)
			if (i < j)
				add_product(&columns, i + j, a->limbs[i], a->limbs[j]);
	UNROLLED
	for (size_t k = 0; k < 2 * LIMBS; k++) {
		columns.low[k] <<= 1;
		columns.high[k] <<= 1;
	}
	FOR_EACH_LIMB (i)
		add_product(&columns, 2 * i, a->limbs[i], a->limbs[i]);
	reduce(out, &columns);
}

#else

/*
 * What limbs i and j, taken 2^`doublings` times, add to limb (i + j) % 10 of a product. Two odd
 * limbs meet one bit above that limb's start. Both factors fit the 32 bits that the instruction
 * reads: 4 and 19 times a loose limb are below 13 * 2^26 and 58 * 2^26.
 */
STEP words term(const struct field *a, size_t i, const struct field *b, size_t j, size_t doublings)
{
	words factor = i + j < LIMBS ? b->limbs[j] : MULTIPLY_32(b->limbs[j], in_all_lanes(19));

	return MULTIPLY_32(a->limbs[i] << (doublings + (i & j & 1)), factor);
}

/*
 * The largest sum, that of limb 0, is below 125 * (3.01 * 2^26)^2, and so below 2^63. The carries
 * run in two chains side by side. Only the last of each is left in a limb: under 2^13 in limb 5,
 * and under 2^18 in limb 1.
 */
STEP void reduce(struct field *out, words sums[LIMBS])
{
	static const uint8_t order[] = { 0, 4, 1, 5, 2, 6, 3, 7, 4, 8, 9, 0 };

	UNROLLED
	for (size_t turn = 0; turn < LG_COUNT(order); turn++) {
		size_t i = order[turn];
		words carry = sums[i] >> limb_width(i);

		sums[i] &= limb_mask(i);
		sums[(i + 1) % LIMBS] += i + 1 < LIMBS ? carry : times_19(carry);
	}
	FOR_EACH_LIMB (i)
		out->limbs[i] = sums[i];
}

/* Makes the compiler add each term at once. It would otherwise hold all of them, on the stack. */
STEP void add_term(words *sum, words addition)
{
	words total = *sum + addition;

	__asm__("" : "+v"(total));
	*sum = total;
}

ROUTINE void multiply(struct field *out, const struct field *a, const struct field *b)
{
	words sums[LIMBS];

	EXPECT_LOOSE(a);
	EXPECT_LOOSE(b);
	FOR_EACH_LIMB (i)
		sums[i] = term(a, i, b, 0, 0);
	FOR_EACH_LIMB (j)
		FOR_EACH_LIMB (i)
			if (j > 0)
				add_term(&sums[(i + j) % LIMBS], term(a, i, b, j, 0));
	reduce(out, sums);
}

ROUTINE void square(struct field *out, const struct field *a)
{
	words sums[LIMBS];

	EXPECT_LOOSE(a);
	FOR_EACH_LIMB (j)
		sums[j] = term(a, 0, a, j, j > 0);
	FOR_EACH_LIMB (j)
		FOR_EACH_LIMB (i)
			if (i > 0 && i <= j)
				add_term(&sums[(i + j) % LIMBS], term(a, i, a, j, i < j));
	reduce(out, sums);
}

#endif

/* The limbs are at most 3 * 2^w + 2^18, which is loose as it is only if there are ten. */
STEP void store_loose(struct field *out, const words limbs[LIMBS])
{
	if (LIMBS == 5)
		carry_all(out, limbs);
	else
		FOR_EACH_LIMB (i)
			out->limbs[i] = limbs[i];
}

ROUTINE void add(struct field *out, const struct field *a, const struct field *b)
{
	words limbs[LIMBS];

	EXPECT_TIGHT(a);
	EXPECT_TIGHT(b);
	FOR_EACH_LIMB (i)
		limbs[i] = a->limbs[i] + b->limbs[i];
	store_loose(out, limbs);
}

/* It adds 2p, each limb of which exceeds a tight one, so that no limb goes below zero. */
ROUTINE void subtract(struct field *out, const struct field *a, const struct field *b)
{
	words limbs[LIMBS];

	EXPECT_TIGHT(a);
	EXPECT_TIGHT(b);
	FOR_EACH_LIMB (i)
		limbs[i] = a->limbs[i] + 2 * (limb_mask(i) - (i == 0 ? 18 : 0)) - b->limbs[i];
	store_loose(out, limbs);
}

STEP void tighten(struct field *a)
{
	EXPECT_LOOSE(a);
	if (LIMBS == 10)
		carry_all(a, a->limbs);
}

/* Copies `from` in the lanes of the mask. Any bound that both have is kept. */
ROUTINE void copy_if(words mask, struct field *to, const struct field *from)
{
	FOR_EACH_LIMB (i)
		to->limbs[i] = choose(mask, from->limbs[i], to->limbs[i]);
}

/* From tight to the one form that is below p, with every limb within its width. */
ROUTINE void normalise(struct field *out, const struct field *a)
{
	words carry = in_all_lanes(19);

	EXPECT_TIGHT(a);
	/* A tight number is below 2p, and it is p or more just if adding 19 reaches 2^255. */
	FOR_EACH_LIMB (i)
		carry = (a->limbs[i] + carry) >> limb_width(i);
	/* Then adding 19 and dropping that bit takes p away. */
	carry = times_19(carry);
	FOR_EACH_LIMB (i) {
		words limb = a->limbs[i] + carry;

		out->limbs[i] = limb & limb_mask(i);
		carry = limb >> limb_width(i);
	}
}

/* A mask. It compares the forms, whatever their bounds. */
ROUTINE words have_same_limbs(const struct field *a, const struct field *b)
{
	words differences = { 0 };

	FOR_EACH_LIMB (i)
		differences |= a->limbs[i] ^ b->limbs[i];
	return (words)(differences == 0);
}

/* A mask, from tight numbers. */
ROUTINE words are_equal(const struct field *a, const struct field *b)
{
	struct field left, right;

	normalise(&left, a);
	normalise(&right, b);
	return have_same_limbs(&left, &right);
}

/* The lower 255 bits of four words, the lowest word first. Every limb is within its width. */
ROUTINE void from_words(struct field *out, const words in[4])
{
	FOR_EACH_LIMB (i) {
		size_t word = limb_start(i) / 64, bit = limb_start(i) % 64;
		words limb = in[word] >> bit;

		if (bit + limb_width(i) > 64)
			limb |= in[word + 1] << (64 - bit);
		out->limbs[i] = limb & limb_mask(i);
	}
}

/* The same in every lane. */
ROUTINE void from_constant(struct field *out, const uint64_t constant[4])
{
	words in[4];

	for (size_t i = 0; i < LG_COUNT(in); i++)
		in[i] = in_all_lanes(constant[i]);
	from_words(out, in);
}
