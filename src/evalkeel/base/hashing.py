"""Content hashes. Stored runs depend on these values, so the encoding must never change."""

import hashlib

import msgspec

_canonical = msgspec.json.Encoder(order="sorted")


def content_hash(value: object) -> str:
    """16 hex digits of the SHA-256 of `value` as compact JSON with sorted keys."""
    return hashlib.sha256(_canonical.encode(value)).hexdigest()[:16]
