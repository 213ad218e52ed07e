"""The saved model."""

from sqlenc.storage.folder import Origin, load, save, unpickle
from sqlenc.storage.format import encode

__all__ = ["Origin", "encode", "load", "save", "unpickle"]
