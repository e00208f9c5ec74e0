"""Removes differences of typography, and keeps every sign that carries meaning."""

import re
import unicodedata

from evalkeel.evaluators.text.words import FIRST_UNSPACED

# NFKC would do much of this, but it also turns 10² into 102.
_FORMS = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
    **{0x2080 + digit: str(digit) for digit in range(10)},
    **dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufeff"), ""),
    **dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "‘’"), "'"),
    **dict.fromkeys(map(ord, "“”"), '"'),
    **dict.fromkeys(map(ord, "‐‑–−"), "-"),
    **dict.fromkeys(map(ord, "・•‧"), "·"),
}
_FORM = re.compile(f"[{re.escape(''.join(map(chr, _FORMS)))}]")
_ACCENT = re.compile("[\u0300-\u0337]")  # U+0338 is the stroke of ≠.
_CLOSERS = dict(zip("\"'`*《「『【", "\"'`*》」』】", strict=True))
_MAX_WRAPPERS = 8
_FENCED = re.compile(r"\s*+```\w*+\r?\n([^`]+)```\s*+")
# In "5!" and "n!" it is a factorial.
_FACTORIAL = re.compile(r"(?:[\d)]|\b[A-Za-z])!")


def fold(text: str) -> str:
    """Full-width forms, curly quotes and dashes as ASCII; no invisible characters."""
    if text.isascii():
        return text
    return _FORM.sub(lambda form: _FORMS[ord(form[0])], unicodedata.normalize("NFC", text))


def without_accents(text: str) -> str:
    if text.isascii() or unicodedata.is_normalized("NFD", text):
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


def squeeze(text: str) -> str:
    """One space between words, and none beside a Chinese character."""
    words = text.split()
    if len(words) < 2 or text.isascii():
        return " ".join(words)
    parts = words[:1]
    for word in words[1:]:
        parts.append(word if max(parts[-1][-1], word[0]) >= FIRST_UNSPACED else f" {word}")
    return "".join(parts)


def normalize(text: str, case_sensitive: bool = False) -> str:
    """The form in which two whole answers are compared."""
    if not (text.isascii() and text.isalnum()):
        text = _unwrap(squeeze(fold(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)))
    return text if case_sensitive else text.casefold()


def _unwrap(text: str) -> str:
    """Takes off quotes, emphasis and the mark that ends a sentence, unless nothing else is left."""
    for _ in range(_MAX_WRAPPERS):
        if len(text) > 2 and _CLOSERS.get(text[0]) == text[-1]:
            text = text[1:-1].strip() or text
        elif len(text) > 1 and text[-1] in ".。!" and text[-2] not in ".。":
            if _FACTORIAL.match(text, len(text) - 2):
                break
            text = text[:-1].rstrip()
        else:
            break
    return text
