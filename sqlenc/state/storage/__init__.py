"""The saved model."""

from sqlenc.state.storage.folder import MANIFEST, Origin, load, save, unpickle
from sqlenc.state.storage.format import encode

__all__ = ["MANIFEST", "Origin", "encode", "load", "save", "unpickle"]
