"""Our objects as JSON and bytes, so that a format without code, such as skops, can hold them."""

import json
from typing import Any

from sqlenc.columns.keys import Selector
from sqlenc.encoders import ENCODER, ENCODERS
from sqlenc.model import Model
from sqlenc.plan import Plan, unpickle_model
from sqlenc.schemes import SCHEME, SCHEMES

_MARK = "sqlenc"


def _is_plain(value: Any) -> bool:
    """Not so a user's class or function, which only a pickle can carry."""
    if isinstance(value, Plan):
        return all(map(_is_plain, (*value.encoders, value.scheme)))
    if type(value) in ENCODERS:
        has_selector = any(isinstance(key, Selector) for key in value.columns)
        return not has_selector and (value.scheme is None or _is_plain(value.scheme))
    return type(value) in SCHEMES


def packed(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(packed, value))
    if isinstance(value, Model):
        _, (manifest, files) = value.__reduce__()
        return {_MARK: "model", "json": json.dumps(manifest), "files": files}
    if not _is_plain(value):
        return value
    kind = "plan" if isinstance(value, Plan) else "encoder" if type(value) in ENCODERS else "scheme"
    return {_MARK: kind, "json": json.dumps(value.to_plain())}


def unpacked(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(unpacked, value))
    if not (isinstance(value, dict) and _MARK in value):
        return value
    plain = json.loads(value["json"])
    match value[_MARK]:
        case "model":
            return unpickle_model(plain, value["files"])
        case "plan":
            return Plan(**plain)
        case "scheme":
            return SCHEME.convert(plain)
    encoder = ENCODER.convert(plain)
    return encoder.replace(scheme=SCHEME.convert(encoder.scheme)) if encoder.scheme else encoder
