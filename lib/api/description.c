/* The route that gives the API's description: share/openapi.json as it was at the build. */
#include "api/routes.h"

/* C11 cannot include a file's bytes, but the assembler can. */
__asm__(".pushsection .rodata\n"
	"lg_api_description: .incbin \"share/openapi.json\"\n"
	".byte 0\n"
	".popsection");

extern const char lg_api_description[] __attribute__((visibility("hidden")));

static void get_description(struct lg_request *request)
{
	lg_put_text(lg_reply(request, MHD_HTTP_OK, "application/json"), lg_api_description);
}

const struct lg_http_route lg_api_description_routes[] = {
	{ "GET", "/openapi.json", .steps = { get_description } },
	{ 0 },
};
