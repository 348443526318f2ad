"""What the models of all kinds share.

A rule is written twice, side by side: in CEL for the API server, and in Python for offline checks and
for objects that were stored under an older CRD. A property test checks that the two agree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, GetJsonSchemaHandler, model_validator
from pydantic.alias_generators import to_camel, to_snake
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

GROUP = "warren.dev"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"

Json = dict[str, Any]


@dataclass(frozen=True)
class Rule:
    """A condition on a value: on a field as `Annotated` metadata, on a model through its `rules`."""

    cel: str
    holds: Callable[[Any], bool]
    message: str
    field: str = ""
    """The dotted path below the value that an error points at."""
    allows_edit: Callable[[Any, Any], bool] | None = None
    """For a rule whose CEL has `oldSelf`: whether the first value may become the second."""

    @classmethod
    def on_edit(cls, cel: str, allows: Callable[[Any, Any], bool], message: str, field: str) -> Self:
        return cls(cel, lambda _: True, message, field, allows)

    def check(self, value: Any) -> Any:
        if not self.holds(value):
            raise PydanticCustomError("rule", "{message}", {"message": self.message, "field": self.field})
        return value

    def validation(self) -> Json:
        path = {"fieldPath": f".{self.field}"} if self.field else {}
        return {"rule": self.cel, "message": self.message, **path}

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, handler(source))

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        schema = handler(core)
        schema.setdefault("x-kubernetes-validations", []).append(self.validation())
        return schema


def immutable(field: str, remedy: str) -> Rule:
    """A rule that `field` cannot change. It goes on the parent, since CEL skips the rules of an unset field."""
    name = to_snake(field)
    return Rule.on_edit(
        f"has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})",
        lambda old, new: old.model_dump(include={name}) == new.model_dump(include={name}),
        f"{field} is immutable: {remedy}",
        field,
    )


def any_set(*fields: str) -> str:
    """CEL that is true when one of the fields is given."""
    return "(" + " || ".join(f"has(self.{field})" for field in fields) + ")"


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        strict=True,
    )

    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            known = {field.alias for field in cls.model_fields.values()}
            return {key: value for key, value in data.items() if value is not None or key not in known}
        return data

    @model_validator(mode="after")
    def _obey_rules(self) -> Self:
        for rule in self.rules:
            rule.check(self)
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        schema = handler(core)
        if cls.rules:
            handler.resolve_ref_schema(schema)["x-kubernetes-validations"] = [r.validation() for r in cls.rules]
        return schema
