"""What a page may ask to be done with messages."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from warren.api.syntax import is_name, is_namespace
from warren.messages.selection import Selection
from warren.messages.summary import grouping
from warren.operations.transfer.letters import EXCHANGE_PREFIX

MOST_LISTED = 200


class _Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=to_camel)


def _is_grouping(by: str) -> str:
    grouping(by)
    return by


class Subject(_Request):
    """The Queue whose dead letters are meant, or the Exchange whose unroutable messages are."""

    kind: Literal["queue", "exchange"]
    namespace: str
    name: str

    @model_validator(mode="after")
    def _has_valid_names(self) -> Self:
        if not (is_namespace(self.namespace) and is_name(self.name)):
            raise ValueError("no resource can have that namespace and name")
        return self

    @property
    def argument(self) -> str:
        """As `warren dlq` takes it."""
        return self.name if self.kind == "queue" else EXCHANGE_PREFIX + self.name


class _Group(_Request):
    by: Annotated[str, AfterValidator(_is_grouping)]
    value: str | None


class Chosen(_Request):
    """Nothing here may be empty, since that would choose every message."""

    group: _Group | None = None
    contains: str | None = Field(None, min_length=1)
    fingerprints: tuple[str, ...] | None = Field(None, min_length=1, max_length=MOST_LISTED)

    def selection(self) -> Selection:
        return Selection(
            group=(self.group.by, self.group.value) if self.group else None,
            body_contains=self.contains.encode() if self.contains else None,
            exactly=self.fingerprints or (),
        )


class TaskRequest(_Request):
    action: Literal["look", "open", "download", "replay", "drop"]
    subject: Subject
    selection: Chosen
    header: str | None = Field(None, min_length=1)
    """For a look: a header to group by, beside the usual keys."""
    body_only: bool = False
    """For a download."""
    body: str | None = None
    """For a replay: the body to send in place of the message's own."""

    @model_validator(mode="after")
    def _names_one_message_where_it_must(self) -> Self:
        is_about_one = self.action == "open" or self.body_only or self.body is not None
        if is_about_one and len(self.selection.fingerprints or ()) != 1:
            raise ValueError("this takes the fingerprint of one message")
        if self.body is not None and self.action != "replay":
            raise ValueError("only a replay takes a body")
        return self

    @property
    def takes_messages(self) -> bool:
        return self.action in ("replay", "drop")
