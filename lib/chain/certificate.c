#include "chain/certificate.h"

#include "base/memory.h"

bool lg_certificate_equal(const struct lg_certificate *a, const struct lg_certificate *b)
{
	return a->view == b->view && a->count == b->count &&
	       (a->count == 0 ||
		memcmp(a->entries, b->entries, a->count * sizeof *a->entries) == 0);
}

void lg_certificate_copy(struct lg_certificate *copy, const struct lg_certificate *certificate)
{
	struct lg_certificate made = *certificate;

	made.entries = lg_memdup(made.entries, made.count * sizeof *made.entries);
	lg_certificate_free(copy);
	*copy = made;
}

void lg_certificate_free(struct lg_certificate *copy)
{
	free((void *)copy->entries);
	*copy = (struct lg_certificate){ 0 };
}
