/*
 * Points of the curve -x^2 + y^2 = 1 + d x^2 y^2, one in each lane, in the extended coordinates of
 * RFC 8032, section 5.1.4. Its formulas have no exceptions: they hold for equal points, for the
 * neutral point and for points of small order. Their letters are used here.
 */
#pragma once

#include "crypto/lanes_field.h"

static const uint64_t number_one[4] = { 1 };
static const uint64_t curve_d[4] = { 0x75eb4dca135978a3, 0x00700a4d4141d8ab, 0x8cc740797779e898,
				     0x52036cee2b6ffe73 };
static const uint64_t twice_d[4] = { 0xebd69b9426b2f159, 0x00e0149a8283b156, 0x198e80f2eef3d130,
				     0x2406d9dc56dffce7 };
static const uint64_t root_of_minus_one[4] = { 0xc4ee1b274a0ea0b0, 0x2f431806ad2fe478,
					       0x2b4d00993dfbd7a7, 0x2b8324804fc1df0b };

#define COORDINATES 4
#define COFACTOR_DOUBLINGS 3

/* The point (x/z, y/z), with t = xy/z. All four are tight. */
union point {
	struct {
		struct field x, y, z, t;
	};
	struct field all[COORDINATES];
};

/* A point made ready to be added: y + x, y - x and 2z, which are loose, and 2dt, which is tight. */
union addend {
	struct {
		struct field sum, difference, z2, t2d;
	};
	struct field all[COORDINATES];
};

ROUTINE void set_neutral(union point *p)
{
	from_constant(&p->y, number_one);
	p->z = p->y;
	p->x = p->t = zero;
}

/* A mask. */
STEP words is_neutral(const union point *p)
{
	return are_equal(&p->x, &zero) & are_equal(&p->y, &p->z);
}

ROUTINE void make_addend(union addend *out, const union point *p)
{
	add(&out->sum, &p->y, &p->x);
	subtract(&out->difference, &p->y, &p->x);
	add(&out->z2, &p->z, &p->z);
	from_constant(&out->t2d, twice_d);
	multiply(&out->t2d, &out->t2d, &p->t);
}

/* This leaves 2dt loose, so the addend may be added but not negated again. */
ROUTINE void negate_if(words mask, union addend *q)
{
	struct field negated;

	FOR_EACH_LIMB (i) {
		words sum = q->sum.limbs[i], difference = q->difference.limbs[i];

		q->sum.limbs[i] = choose(mask, difference, sum);
		q->difference.limbs[i] = choose(mask, sum, difference);
	}
	subtract(&negated, &zero, &q->t2d);
	copy_if(mask, &q->t2d, &negated);
}

/* An addend whose z is 1, as after decoding, spares a multiplication. */
enum addend_kind { ANY_Z, Z_IS_ONE };

ROUTINE void add_to(union point *p, const union addend *q, enum addend_kind kind)
{
	struct field a, b, c, d, e, f, g, h;

	subtract(&a, &p->y, &p->x);
	add(&b, &p->y, &p->x);
	multiply(&c, &p->t, &q->t2d);
	multiply(&a, &a, &q->difference);
	multiply(&b, &b, &q->sum);
	if (kind == Z_IS_ONE) {
		add(&d, &p->z, &p->z);
		tighten(&d);
	} else {
		multiply(&d, &p->z, &q->z2);
	}
	subtract(&f, &d, &c);
	add(&g, &d, &c);
	subtract(&e, &b, &a);
	add(&h, &b, &a);
	multiply(&p->z, &f, &g);
	multiply(&p->x, &e, &f);
	multiply(&p->y, &g, &h);
	multiply(&p->t, &e, &h);
}

ROUTINE void add_point(union point *p, const union point *q)
{
	union addend addend;

	make_addend(&addend, q);
	add_to(p, &addend, ANY_Z);
}

/* Doubling does not read t, so only the last one works it out. */
ROUTINE void double_times(union point *p, size_t times)
{
	struct field a, b, c, e, f, g, h;

	while (times-- > 0) {
		add(&e, &p->x, &p->y);
		square(&a, &p->x);
		square(&b, &p->y);
		square(&c, &p->z);
		square(&e, &e);
		add(&h, &a, &b);
		subtract(&g, &a, &b);
		add(&c, &c, &c);
		tighten(&h);
		tighten(&g);
		tighten(&c);
		subtract(&e, &h, &e);
		add(&f, &c, &g);
		multiply(&p->y, &g, &h);
		multiply(&p->x, &e, &f);
		multiply(&p->z, &f, &g);
		if (times == 0)
			multiply(&p->t, &e, &h);
	}
}

/* A mask. */
ROUTINE words has_small_order(const union point *p)
{
	union point cleared = *p;

	double_times(&cleared, COFACTOR_DOUBLINGS);
	return is_neutral(&cleared);
}

/* Decoding. Each square waits for the one before it, so two points go through side by side. */

struct pair {
	struct field of[2];
};

/* *out = base^(2^squarings) * factor, from loose to tight. `squarings` is at least 1. */
ROUTINE void square_and_multiply(struct pair *out, const struct pair *base, size_t squarings,
				 const struct pair *factor)
{
	struct pair power;

	for (; squarings > 0; squarings--, base = &power) {
		square(&power.of[0], &base->of[0]);
		square(&power.of[1], &base->of[1]);
	}
	multiply(&out->of[0], &power.of[0], &factor->of[0]);
	multiply(&out->of[1], &power.of[1], &factor->of[1]);
}

/* To the power (p - 5) / 8, which is 2^252 - 3. The exponent of `onesN` is N ones in binary. */
ROUTINE void raise_for_root(struct pair *x)
{
	struct pair ones, ones5, ones10, ones50, ones100;

	square_and_multiply(&ones, x, 1, x);
	square_and_multiply(&ones, &ones, 2, &ones);
	square_and_multiply(&ones5, &ones, 1, x);
	square_and_multiply(&ones10, &ones5, 5, &ones5);
	square_and_multiply(&ones, &ones10, 10, &ones10);
	square_and_multiply(&ones, &ones, 20, &ones);
	square_and_multiply(&ones50, &ones, 10, &ones10);
	square_and_multiply(&ones100, &ones50, 50, &ones50);
	square_and_multiply(&ones, &ones100, 100, &ones100);
	square_and_multiply(&ones, &ones, 50, &ones50);
	square_and_multiply(x, &ones, 2, x);
}

/* Sets y and z, and the tight u and v for which x^2 = u/v. The mask says where y is below p. */
ROUTINE words decode_y(union point *p, struct field *u, struct field *v, const words encoded[4])
{
	struct field normal;

	from_words(&p->y, encoded);
	from_constant(&p->z, number_one);
	square(u, &p->y);
	from_constant(v, curve_d);
	multiply(v, v, u);
	subtract(u, u, &p->z);
	add(v, v, &p->z);
	tighten(u);
	tighten(v);
	normalise(&normal, &p->y);
	return have_same_limbs(&normal, &p->y);
}

ROUTINE void negate(struct field *out, const struct field *tight)
{
	subtract(out, &zero, tight);
	tighten(out);
}

/*
 * Sets x and t, given x = u (uv)^((p - 5) / 8). If u/v has a root at all, then v x^2 is u or -u.
 * The mask says where it has one of the wanted sign, which 0 lacks if that is odd.
 */
ROUTINE words decode_x(union point *p, const struct field *u, const struct field *v, words sign)
{
	struct field vxx, other;

	square(&vxx, &p->x);
	multiply(&vxx, &vxx, v);
	negate(&other, u);

	words is_root = are_equal(&vxx, u), needs_turn = are_equal(&vxx, &other);

	from_constant(&other, root_of_minus_one);
	multiply(&other, &other, &p->x);
	copy_if(needs_turn, &p->x, &other);
	normalise(&p->x, &p->x);

	words needs_negation = (words)((p->x.limbs[0] & 1) != sign);

	negate(&other, &p->x);
	copy_if(needs_negation, &p->x, &other);
	multiply(&p->t, &p->x, &p->y);
	return (is_root | needs_turn) & ~(needs_negation & are_equal(&p->x, &zero));
}

struct encoded {
	words parts[4];
};

/* The mask says where both are canonical. Other lanes hold no point, but keep to the bounds. */
ROUTINE words decode_two(union point points[2], const struct encoded encoded[2])
{
	words canonical = in_all_lanes(UINT64_MAX);
	struct pair u, v, power;

	for (size_t i = 0; i < 2; i++) {
		canonical &= decode_y(&points[i], &u.of[i], &v.of[i], encoded[i].parts);
		multiply(&power.of[i], &u.of[i], &v.of[i]);
	}
	raise_for_root(&power);
	for (size_t i = 0; i < 2; i++) {
		multiply(&points[i].x, &power.of[i], &u.of[i]);
		canonical &= decode_x(&points[i], &u.of[i], &v.of[i], encoded[i].parts[3] >> 63);
	}
	return canonical;
}

/*
 * Tables. Each lane needs another entry, so an entry holds the point or addend of a single lane.
 * Whole entries are read and transposed, which is much faster than gathering word by word. With
 * ten limbs, two loose ones share a word.
 */

#define WORDS_PER_FIELD 5
#define USED_WORDS (COORDINATES * WORDS_PER_FIELD)
#define ENTRY_WORDS ((USED_WORDS + LANES - 1) / LANES * LANES)

struct entry {
	words parts[ENTRY_WORDS / LANES];
};

STEP void unpack(struct field out[COORDINATES], size_t word, words packed)
{
	words *limbs = out[word / WORDS_PER_FIELD].limbs;
	size_t i = word % WORDS_PER_FIELD;

	if (LIMBS == WORDS_PER_FIELD) {
		limbs[i] = packed;
	} else {
		limbs[2 * i] = packed & UINT32_MAX;
		limbs[2 * i + 1] = packed >> 32;
	}
}

STEP words pack(const struct field in[COORDINATES], size_t word)
{
	const words *limbs = in[word / WORDS_PER_FIELD].limbs;
	size_t i = word % WORDS_PER_FIELD;

	return LIMBS == WORDS_PER_FIELD ? limbs[i] : limbs[2 * i] | limbs[2 * i + 1] << 32;
}

/* Each lane reads the entry at its own index. */
ROUTINE void load(struct field out[COORDINATES], const struct entry *table, words index)
{
	UNROLLED
	for (size_t first = 0; first < ENTRY_WORDS; first += LANES) {
		words rows[LANES];

		UNROLLED
		for (size_t lane = 0; lane < LANES; lane++)
			rows[lane] = table[index[lane]].parts[first / LANES];
		transpose(rows);
		UNROLLED
		for (size_t i = 0; i < LANES; i++)
			if (first + i < USED_WORDS)
				unpack(out, first + i, rows[i]);
	}
}

ROUTINE void load_in_all_lanes(struct field out[COORDINATES], const struct entry *entry)
{
	UNROLLED
	for (size_t word = 0; word < USED_WORDS; word++)
		unpack(out, word, in_all_lanes(entry->parts[word / LANES][word % LANES]));
}

/* Takes loose numbers, and `load` gives back the very same limbs. */
ROUTINE void store(struct entry *table, words index, const struct field in[COORDINATES])
{
	for (size_t i = 0; i < COORDINATES; i++)
		EXPECT_LOOSE(&in[i]);
	UNROLLED
	for (size_t first = 0; first < ENTRY_WORDS; first += LANES) {
		words rows[LANES];

		UNROLLED
		for (size_t i = 0; i < LANES; i++)
			rows[i] = first + i < USED_WORDS ? pack(in, first + i) : in_all_lanes(0);
		transpose(rows);
		UNROLLED
		for (size_t lane = 0; lane < LANES; lane++)
			table[index[lane]].parts[first / LANES] = rows[lane];
	}
}
