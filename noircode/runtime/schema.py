"""Put pydantic's schemas and errors in the few words that a model or a person needs."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from noircode.protocol.messages import Json


class _Terse(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def tool_schema(adapter: TypeAdapter[Any]) -> Json:
    schema = adapter.json_schema(schema_generator=_Terse)
    for model in (schema, *schema.get("$defs", {}).values()):
        model.pop("title", None)
        if model.get("additionalProperties") is False:
            del model["additionalProperties"]
    return schema


def describe_errors(error: ValidationError) -> str:
    problems = error.errors(include_url=False, include_input=False)[:5]
    return "; ".join(f"{'.'.join(map(str, p['loc']))}: {_plain(p['msg'])}".removeprefix(": ") for p in problems)


def _plain(message: str) -> str:
    return message.removeprefix("Value error, ")
