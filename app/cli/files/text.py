"""Reads the bytes of a file that a command was given."""

from typing import BinaryIO

from app.sheets.text import MAX_BYTES, check_size


def content_of(file: BinaryIO, name: str) -> bytes:
    check_size(content := file.read(MAX_BYTES + 1), name)
    return content
