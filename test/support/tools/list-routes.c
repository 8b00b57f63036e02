/* list-routes: the method and path of each route that a node serves, one to a line. */
#include <stdio.h>

#include "api/routes.h"

int main(void)
{
	for (const struct lg_http_route *const *table = lg_api_routes; *table != NULL; table++)
		for (const struct lg_http_route *route = *table; route->path != NULL; route++)
			printf("%s %s\n", route->method, route->path);
	return 0;
}
