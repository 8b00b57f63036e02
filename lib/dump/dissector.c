/* Writes every layout as a Lua table, and then dissector.lua, which reads frames by them. */
#include "dump/field.h"
#include "dump/frame_text.h"
#include "gateway/link.h"

/* The Makefile knows that this object depends on the file. */
__asm__(".pushsection .rodata\n"
	"lg_dissector_code: .incbin \"lib/dump/dissector.lua\"\n"
	".byte 0\n"
	".popsection");
extern const char lg_dissector_code[] __attribute__((visibility("hidden")));

static void put_fields(struct lg_buf *out, const struct lg_field *fields, int depth);

static void put_field(struct lg_buf *out, const struct lg_field *field, int depth)
{
	lg_put_format(out, "%*s{ \"%s\"", 2 * depth, "", field->type->reader);
	if (field->name != NULL)
		lg_put_format(out, ", name = \"%s\"", field->name);
	if (field->size != 0)
		lg_put_format(out, ", size = %zu", field->size);
	/* Only the sign of a number's range matters here, and Lua has no 64-bit integers. */
	if (field->min != 0)
		lg_put_format(out, ", min = %" PRId64, LG_MAX(field->min, -1));
	if (field->type == &lg_field_flag)
		lg_put_format(out, ", mask = %" PRId64, field->max);
	if (field->names != NULL) {
		lg_put_text(out, ", names = {");
		for (int64_t i = 0; i <= field->max - field->min; i++)
			lg_put_format(out, " \"%s\",", field->names[i]);
		lg_put_text(out, " }");
	}
	if (field->fields != NULL)
		put_fields(out, field->fields, depth);
	lg_put_text(out, " },\n");
}

static void put_fields(struct lg_buf *out, const struct lg_field *fields, int depth)
{
	lg_put_text(out, ", fields = {\n");
	for (; fields->type != NULL; fields++)
		if (fields->type != &lg_field_derived)
			put_field(out, fields, depth + 1);
	lg_put_format(out, "%*s}", 2 * depth, "");
}

static void put_layout(struct lg_buf *out, uint16_t type, const char *name)
{
	const struct lg_field *layout = lg_layout_of(type, name);

	lg_put_format(out, "  { type = %u, name = \"%s\"", type, name);
	if (layout != NULL)
		put_fields(out, layout, 1);
	lg_put_text(out, " },\n");
}

static void put_layouts_of(struct lg_buf *out, struct lg_frame_spec spec)
{
	static const char *const messages[] = { "prevote", "precommit", "proposal", "decision" };

	if (spec.type != LG_FRAME_CONSENSUS)
		put_layout(out, spec.type, spec.name);
	else
		for (size_t i = 0; i < LG_COUNT(messages); i++)
			put_layout(out, spec.type, messages[i]);
}

/* Upstream has changed the opaque frames, so a body that does not fit their layout is no fault. */
static void put_type(struct lg_buf *out, struct lg_frame_spec spec)
{
	lg_put_format(out, "  [%u] = { name = \"%s\", max_size = %" PRIu32 ", is_strict = %s },\n",
		      spec.type, spec.name, spec.max_size,
		      spec.family != LG_FAMILY_OPAQUE ? "true" : "false");
}

void lg_put_dissector(struct lg_buf *out)
{
	struct lg_buf ledger = { 0 }, others = { 0 };

	lg_put_format(out, "-- Printed by ledger-decode --dissector, of ledgerkit %s.\n\n",
		      LG_VERSION);
	lg_put_format(out, "local tcp_port = %d\nlocal protocol_names = {", LG_DISSECTOR_TCP_PORT);
	for (size_t i = 0; i < LG_PROTOCOLS; i++)
		lg_put_format(out, " \"%s\",", lg_protocol_names[i]);
	lg_put_text(out, " }\nlocal types = {\n");
	for (uint32_t type = 0; type <= UINT16_MAX; type++) {
		struct lg_frame_spec spec = lg_frame_spec((uint16_t)type);

		if (spec.family == LG_FAMILY_UNKNOWN)
			continue;
		put_type(out, spec);
		put_layouts_of(spec.family == LG_FAMILY_LEDGER ? &ledger : &others, spec);
	}
	/* The ledger's frames come first, since the first field of a name decides its type. */
	lg_put_format(out, "}\nlocal layouts = {\n%s%s}\n\n%s", lg_buf_text(&ledger),
		      lg_buf_text(&others), lg_dissector_code);
	lg_buf_free(&ledger);
	lg_buf_free(&others);
}
