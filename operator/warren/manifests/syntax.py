"""YAML and JSON, told apart by what the text holds and never by the file's name."""

import base64
import json
import math
import re

import yaml

from warren.limits import FILE_SEPARATORS
from warren.manifests import scalars
from warren.manifests.builder import MERGE, TOO_DEEP, Builder

_TAG = "tag:yaml.org,2002:"
_LOOKS_LIKE_JSON = re.compile(r'(?:\s|//.*|/\*[\s\S]*?\*/)*+(?:\[\s*)?\{\s*["/]')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s,:"\[\]{}]++|[\[\]{}\n]')
_NOT_SPACE = re.compile(r"[^ \t\n]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


def parse(text: str, file: str) -> Builder:
    builder = Builder(file)
    text = re.sub("(?m)^\ufeff+", "", text)  # Files that were joined with `cat` keep their byte-order marks.
    if sum(map(text.count, "\n,[{")) > FILE_SEPARATORS:
        raise builder.refuse(0, f"has over {FILE_SEPARATORS:,} lines, commas and brackets, the limit: split it")
    if not _LOOKS_LIKE_JSON.match(text):
        _read_yaml(text, builder)
    elif (error := _json_error(text)) is None:
        _read_json(text, builder)
    elif text.startswith(("//", "/*"), error.pos):
        raise builder.refuse(
            error.lineno, "JSON has no comments, and neither kubectl nor RabbitMQ reads them: remove it"
        )
    else:
        # YAML's flow style, or JSON documents with --- between them.
        _read_yaml(text, builder, error)
    return builder


def _json_error(text: str) -> json.JSONDecodeError | None:
    """Several documents may follow each other, as `jq` prints them."""
    decoder = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len)
    position = 0
    try:
        while start := _NOT_SPACE.search(text, position):
            _, position = decoder.raw_decode(text, start.start())
    except json.JSONDecodeError as error:
        return error
    except RecursionError:
        pass  # The builder refuses it, with a line, before it gets that far.
    return None


def _read_json(text: str, builder: Builder) -> None:
    """The standard parser has checked the syntax, but it knows no lines. libyaml refuses some valid JSON."""
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token[0] == '"' and "\\" not in token:
            builder.scalar(token[1:-1], line)
        elif token in "{[":
            builder.start({} if token == "{" else [], line)
        elif token in "}]":
            builder.end()
        else:
            builder.scalar(_json_scalar(token, line, builder), line)


def _json_scalar(token: str, line: int, builder: Builder) -> scalars.Scalar:
    try:
        value: scalars.Scalar = json.loads(token)
        if isinstance(value, str):
            value.encode()
    except UnicodeEncodeError:
        raise builder.refuse(line, "a \\u escape is half of a character: complete or remove it") from None
    except ValueError:
        value = math.inf
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        raise builder.refuse(line, "this number is too large or not a number: put it in quotes if it is text")
    return scalars.whole_if_possible(value)


def _read_yaml(text: str, builder: Builder, as_json: json.JSONDecodeError | None = None) -> None:
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise builder.refuse(line, f"holds the control character U+{ord(control[0]):04X}: remove it")
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.ScalarEvent):
                builder.scalar(_yaml_scalar(event, line, builder), line, event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                builder.start({} if isinstance(event, yaml.MappingStartEvent) else [], line, event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.end()
            elif isinstance(event, yaml.AliasEvent):
                builder.alias(event.anchor or "", line)
            else:
                builder.anchors.clear()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has a limit of its own.
            raise builder.refuse(_explain(error, text)[0], TOO_DEEP) from None
        if as_json and not builder.documents:
            raise builder.refuse(
                as_json.lineno, f"is not valid JSON: {as_json.msg.removesuffix(' at').lower()}"
            ) from None
        raise builder.refuse(*_explain(error, text)) from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    began = error.context_mark.line + 1 if error.context_mark else line
    lines = text.split("\n", line)
    message = f"is not valid YAML: {error.problem}"
    if began != line:
        message += f" ({error.context} from line {began})"
    source = lines[line - 1] if line <= len(lines) else ""
    if re.match(r" *\t", source):
        message += ". Indent with spaces, not tabs"
    elif source.startswith("```"):
        message += ". Remove the Markdown fence"
    elif "\xa0" in "".join(lines[max(0, began - 2) : line]):
        message += ". Replace the no-break spaces near it with plain ones"
    elif "{{" in source:
        message += ". If {{ }} is a template, render the file first"
    elif re.match(r"<{7}|={7}|>{7}", source):
        message += ". Resolve the merge conflict"
    elif re.search(r"(?:^|[\s\[,])[*&]", source):
        message += ". Quote text that starts with * or &"
    return line, message


def _yaml_scalar(event: yaml.ScalarEvent, line: int, builder: Builder) -> scalars.Scalar | object:
    text: str = event.value
    tag = (event.tag or "").removeprefix(_TAG)
    if tag in ("str", "!", "timestamp") or (not tag and event.style):
        return text
    if text == "<<":
        return MERGE
    if text.startswith("\xa0"):
        raise builder.refuse(line, "is indented with no-break spaces, as text from a web page is: use plain spaces")
    if tag not in ("", "int", "float", "bool", "null", "binary"):
        raise builder.refuse(line, "a word that starts with ! is a YAML tag: resolve it, or put it in quotes")
    try:
        return base64.b64decode(text).decode(errors="replace") if tag == "binary" else scalars.resolve(text)
    except ValueError:
        raise builder.refuse(line, "this value has no form in JSON: put it in quotes if it is text") from None
