"""The saved model."""

from sqlenc.state.storage.folder import Origin, load, save, unpickle
from sqlenc.state.storage.format import encode

__all__ = ["Origin", "encode", "load", "save", "unpickle"]
