"""check_openapi.py DESCRIPTION DATA VALUES: holds the API's description against a running node.

DATA is the node's directory, and standard input lists its routes. VALUES is a JSON object that
gives, for the name of a path parameter or for "METHOD PATH", the values or bodies to try; without
an entry, the description's example is tried. Each line of output is a difference, with its remedy.
"""
import http.client
import itertools
import json
import pathlib
import re
import ssl
import sys

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

SOURCES = pathlib.Path(__file__).parents[2] / "lib" / "api"
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array",
         dict: "object", type(None): "null"}

description = json.loads(pathlib.Path(sys.argv[1]).read_text())
data = pathlib.Path(sys.argv[2])
values = json.loads(pathlib.Path(sys.argv[3]).read_text())
faults = {}


def fault(text):
    faults[text] = True


def resolved(part):
    while "$ref" in part:
        _, _, kind, name = part["$ref"].split("/")
        part = description["components"][kind][name]
    return part


def walk(part, place=()):
    if isinstance(part, dict):
        yield place, part
    if isinstance(part, (dict, list)):
        for key, inner in list(part.items() if isinstance(part, dict) else enumerate(part)):
            yield from walk(inner, (*place, str(key)))


def close_objects():
    """Clients must allow for later members, but this release has only those that it describes."""
    for place, part in walk(description):
        if part.get("type") == "object" and "properties" in part:
            part.setdefault("additionalProperties", False)
            part["$comment"] = ".".join(place)


def call(method, path, body=None, token="rest.token"):
    host = (data / "rest.url").read_text().removeprefix("https://")
    connection = http.client.HTTPSConnection(host, context=tls, timeout=60)
    headers = {"Authorization": "Bearer " + (data / token).read_text()} if token else {}
    connection.request(method, path, body, headers)
    answer = connection.getresponse()
    return answer.status, answer.getheader("Content-Type", "").split(";")[0], answer.read()


def check_value(route, schema, value):
    validator = Draft202012Validator({**schema, "components": description["components"]})
    for error in validator.iter_errors(value):
        if error.validator != "additionalProperties":
            fault(f"{route}: at {error.json_path}: {error.message[:200]}; correct the schema")
            continue
        for name in error.instance.keys() - error.schema["properties"].keys():
            fault(f'add to {error.schema["$comment"]}.properties: '
                  f'"{name}": {{ "type": "{TYPES[type(error.instance[name])]}" }}')


def check_events(route, media, text):
    events = re.findall(r"^event: (.*)\ndata: (.*)$", text, re.MULTILINE)
    if {name for name, _ in events} != media["x-events"].keys():
        fault(f"{route}: its x-events are not the events that came")
    for name, value in events:
        check_value(route, media["x-events"].get(name, {}), json.loads(value))


def check_answer(route, operation, answer):
    status, kind, body = answer
    if str(status) not in operation["responses"]:
        fault(f'{route}: add the status "{status}" to its responses; the body was {body[:200]}')
        return status
    content = resolved(operation["responses"][str(status)]).get("content", {})
    if (body or content) and kind not in content:
        fault(f'{route}: the content of its response "{status}" must be "{kind}"')
    elif kind == "application/json":
        check_value(route, content[kind]["schema"], json.loads(body))
    elif kind == "text/event-stream":
        check_events(route, content[kind], body.decode())
    return status


def paths_to_try(path, parameters):
    in_path = [one for one in parameters if one["in"] == "path"]
    tried = [values.get(one["name"], [one.get("example")]) for one in in_path]
    return [path.format(**{one["name"]: value for one, value in zip(in_path, chosen)})
            for chosen in itertools.product(*tried)]


def bodies_to_try(route, operation):
    content = operation.get("requestBody", {}).get("content", {"": {}})
    media = next(iter(content.values()))
    for body in values.get(route, [media.get("example")]):
        if isinstance(body, dict):
            check_value(route, media["schema"], body)
        yield json.dumps(body) if isinstance(body, dict) else body


def check_operation(method, path, operation):
    route = f"{method} {path}"
    parameters = [resolved(one) for one in operation.get("parameters", [])]
    queries = [one for one in parameters if one["in"] == "query"]
    examples = "&".join(f"{one['name']}={one['example']}" for one in queries if "example" in one)
    paths = paths_to_try(path, parameters)

    refusals = [(401, call(method, paths[0], token=None))]
    if method != "GET":
        refusals.append((403, call(method, paths[0], token="rest.read-token")))
    # A parameter that the node did not read would not be refused.
    refusals += [(400, call(method, f"{paths[0]}?{one['name']}=!&{examples}")) for one in queries]
    for expected, answer in refusals:
        if check_answer(route, operation, answer) != expected:
            fault(f"{route}: a bad token or parameter got {answer[0]}, and not {expected}")

    statuses = [check_answer(route, operation, call(method, f"{one}?{examples}", body))
                for one in paths for body in bodies_to_try(route, operation)]
    if min(statuses) >= 300 and route not in values.get("never succeeds", []):
        fault(f"{route} answered only {statuses}: give it an example that succeeds, "
              "or a value in test/cli/openapi.bats")


def check_routes(operations):
    served = set(sys.stdin.read().splitlines())
    described = {f"{method} {re.sub('{[^}]*}', '*', path)}" for method, path, _ in operations}
    for route in sorted(served - described):
        method, path = route.split()
        fault(f'add to paths: "{path.replace("*", "{NAME}")}": {{ "{method.lower()}": {{ '
              '"operationId", "summary", "parameters", "responses" } }, like the routes beside it')
    for route in sorted(described - served):
        fault(f"{route} is not served: take it out of paths")


def check_sources():
    """Finds the members and parameters that no answer above happened to have."""
    known = {name for _, part in walk(description) for name in part.get("properties", {})}
    known |= {str(part.get("name")) for _, part in walk(description)}
    use = r'\b(?:lg_json_\w+|lg_api_number|lg_request_\w+|put_\w+)\((?:\w+,\s+)+"([\w-]+)"'
    for source in sorted(SOURCES.glob("*.c")):
        for name in sorted(set(re.findall(use, source.read_text())) - known):
            fault(f'lib/api/{source.name} has the member or parameter "{name}": add it to the '
                  "properties of its object, or to the parameters of its route")


validate(description)
close_objects()
tls = ssl.create_default_context(cafile=data / "rest.crt")
operations = [(method.upper(), path, operation) for path, item in description["paths"].items()
              for method, operation in item.items()]
check_routes(operations)
check_sources()
# What is added can then be read, and is removed before the node is stopped.
for turn in sorted(operations, key=lambda o: (o[1] == "/stop", o[0] == "DELETE", o[0] == "GET")):
    check_operation(*turn)
for line in faults:
    print("share/openapi.json:", line)
sys.exit(len(faults) > 0)
