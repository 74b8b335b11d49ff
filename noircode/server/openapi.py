"""Describe the routes as OpenAPI 3.1."""

import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any, get_origin

from pydantic import TypeAdapter
from starlette.responses import Response

from noircode import __version__
from noircode.protocol.events import Event
from noircode.protocol.messages import Json
from noircode.server.routing import LOCATION_KEY, Endpoint, Page, adapter_for

_TEXT = {"type": "string"}
_ERROR = {"type": "object", "properties": {"_tag": _TEXT, "message": _TEXT}, "required": ["_tag", "message"]}


def describe(endpoints: Sequence[Endpoint]) -> Json:
    schemas, shared = TypeAdapter.json_schemas(
        [((index, part), "validation", adapter_for(kind)) for index, part, kind in _typed_parts(endpoints)],
        ref_template="#/components/schemas/{model}",
    )
    paths: dict[str, Json] = {}
    for index, endpoint in enumerate(endpoints):
        parts = {part: schema for ((owner, part), _), schema in schemas.items() if owner == index}
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, parts)
    return {
        "openapi": "3.1.0",
        "info": {"title": "NoirCode", "version": __version__},
        "paths": paths,
        "security": [{"bearer": []}, {"basic": []}],
        "components": {
            "schemas": {**shared["$defs"], "Error": _ERROR},
            "securitySchemes": {scheme: {"type": "http", "scheme": scheme} for scheme in ("bearer", "basic")},
        },
    }


def _typed_parts(endpoints: Sequence[Endpoint]) -> Iterator[tuple[int, str, Any]]:
    for index, endpoint in enumerate(endpoints):
        if "body" in endpoint.hints:
            yield index, "body", endpoint.hints["body"]
        result = endpoint.hints["return"]
        if not (inspect.isclass(result) and issubclass(result, (Response, type(None)))):
            yield index, "result", result
        elif getattr(result, "media_type", None) == "text/event-stream":
            yield index, "event", Event


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _operation(endpoint: Endpoint, parts: Json) -> Json:
    failure = {"description": "An error", "content": _json({"$ref": "#/components/schemas/Error"})}
    operation = {
        "operationId": f"{endpoint.handler.__module__.rpartition('.')[2]}.{endpoint.handler.__name__}",
        "description": inspect.getdoc(endpoint.handler) or "",
        "parameters": list(_parameters(endpoint)),
        "responses": {**_success(endpoint, parts), "default": failure},
    }
    return {**operation, "requestBody": {"content": _json(parts["body"])}} if "body" in parts else operation


def _success(endpoint: Endpoint, parts: Json) -> Json:
    if "event" in parts:
        return {"200": {"description": "Events", "content": {"text/event-stream": {"schema": parts["event"]}}}}
    if "result" not in parts:
        return {"204" if endpoint.hints["return"] is type(None) else "200": {"description": "Done"}}
    schema = parts["result"]
    if not endpoint.bare and get_origin(endpoint.hints["return"]) is not Page:
        schema = {"type": "object", "properties": {"data": schema}, "required": ["data"]}
    return {"200": {"description": "The result", "content": _json(schema)}}


def _parameters(endpoint: Endpoint) -> Iterator[Json]:
    for name in re.findall(r"{(\w+)}", endpoint.path):
        yield {"name": name, "in": "path", "required": True, "schema": _TEXT}
    if "location" in endpoint.needs:
        yield {"name": LOCATION_KEY, "in": "query", "schema": _TEXT}
    if "query" in endpoint.needs:
        query = adapter_for(endpoint.hints["query"]).json_schema()
        for name, schema in query["properties"].items():
            yield {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
