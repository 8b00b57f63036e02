/* Each handshake offers the names that are not yet found, until the peer takes none of them. */
#include "client/survey.h"

#include "base/memory.h"
#include "gateway/link.h"

/* Upstream's names that no link of ours settles on. */
static const char *const foreign_names[] = { "hedgehog-proxy/0.0.1", "hedgehog/0.0.9" };

struct survey {
	uv_loop_t *loop;
	struct lg_host host;
	uint32_t timeout_ms;
	lg_survey_done *done;
	void *context;

	struct lg_quic *quic;
	const char *untried[LG_QUIC_MAX_PROTOCOLS];
	size_t untried_count;
	struct lg_survey_result result;
};

static void shake_hands(struct survey *survey);

static void on_opened(void *context, struct lg_quic_conn *conn)
{
	struct survey *survey = context;
	struct lg_survey_result *result = &survey->result;
	const char *name = lg_quic_protocol(conn);
	size_t kept = 0;

	result->protocols[result->count++] = name;
	result->rtt_us = LG_MIN(result->rtt_us, lg_quic_rtt_us(conn));
	for (size_t i = 0; i < survey->untried_count; i++)
		if (survey->untried[i] != name)
			survey->untried[kept++] = survey->untried[i];
	survey->untried_count = kept;
	lg_quic_close(conn, "");
}

static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	struct survey *survey = owner;

	lg_quic_free(survey->quic);
	if (cause == LG_QUIC_CLOSED_HERE && survey->untried_count > 0) {
		shake_hands(survey);
		return;
	}
	if (cause == LG_QUIC_NO_PROTOCOL && survey->result.count == 0)
		lg_error_set(&survey->result.error, LG_EUNREACHABLE,
			     "it speaks QUIC, but none of Hedgehog's protocols");
	else if (cause != LG_QUIC_CLOSED_HERE && cause != LG_QUIC_NO_PROTOCOL)
		lg_error_set(&survey->result.error, LG_EUNREACHABLE, "%s", why);
	survey->done(survey->context, &survey->result);
	free(survey);
}

static void shake_hands(struct survey *survey)
{
	static const struct lg_quic_events events = { .opened = on_opened, .closed = on_closed };
	const struct lg_quic_options options = { .events = &events,
						 .context = survey,
						 .protocols = survey->untried,
						 .protocol_count = survey->untried_count,
						 .handshake_ms = survey->timeout_ms };

	survey->quic = lg_quic_new(survey->loop, &options);
	lg_quic_dial(survey->quic, &survey->host, survey);
}

void lg_survey_start(uv_loop_t *loop, const struct lg_host *host, uint32_t timeout_ms,
		     lg_survey_done *done, void *context)
{
	struct survey *survey = LG_NEW(struct survey);

	*survey = (struct survey){ .loop = loop,
				   .host = *host,
				   .timeout_ms = timeout_ms,
				   .done = done,
				   .context = context,
				   .result.rtt_us = UINT64_MAX };
	for (size_t i = 0; i < LG_PROTOCOLS; i++)
		survey->untried[survey->untried_count++] = lg_protocol_names[i];
	for (size_t i = 0; i < LG_COUNT(foreign_names); i++)
		survey->untried[survey->untried_count++] = foreign_names[i];
	shake_hands(survey);
}
