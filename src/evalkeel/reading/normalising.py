"""Brings a text's characters and markup to one form, so that each rule is written once.

Each step includes the one before: `fold` (typography), `standardize` (script), `plain` (markup).
Every sign that carries meaning is kept.
"""

import re
import unicodedata

from evalkeel.base.language import simplified
from evalkeel.reading.words import FIRST_UNSPACED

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

# `str.replace` is much the quickest way for these, which fill Chinese text.
_COMMON = {"，": ",", "：": ":", "（": "(", "）": ")", "；": ";", "？": "?", "！": "!"}
_RARE = {
    **dict.fromkeys("「」『』", '"'),
    **dict(zip("½⅓⅔¼¾￥℃", (" 1/2", " 1/3", " 2/3", " 1/4", " 3/4", "¥", "°C"), strict=True)),
    "\ufe0f": "",
    "İ": "I",  # the one letter whose lower case is longer, which would shift positions
}
_RARE_CHARACTER = re.compile(f"[{re.escape(''.join(_RARE))}]")
_SUPERSCRIPTS = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_SUPERSCRIPT_RUN = re.compile(f"[{_SUPERSCRIPTS}][{_SUPERSCRIPTS}]*")
_LOWERED = str.maketrans(_SUPERSCRIPTS, "-0123456789")

_MACHINE_TEXT = re.compile(r"<(?:/s>|eo[ae]>|\|\w{1,20}\|>|<[^<>\n]{1,80}>>)")
_END_TAG = re.compile(r"</(?:answer|choice|result)>")
_BOLD = re.compile(r"\*\*(?:(?<![0-9a-z)]\*\*)|(?![0-9(]))")  # 2**3 is a power
_ITALIC = re.compile(r"([*_])(?<![A-Za-z0-9)}*_].)([\w$-][^*_\n]{0,40}?)(?<! )\1(?![A-Za-z0-9(])")
_LATEX_FONT = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf|it)|mbox) ?\{([^{}]{0,200})\}")
_LATEX_SYMBOLS = dict.fromkeys(("(", ")", "[", "]", "!", "left", "right", "displaystyle"), "")
_LATEX_SYMBOLS |= dict.fromkeys((",", ";", " ", "quad"), " ")
_LATEX_SYMBOLS |= {"%": "%", "$": "$", "times": "×", "cdot": "·", "div": "÷", "approx": "≈"}
_LATEX_SYMBOLS |= {"circ": "°", "pi": "π", "sqrt": "√", "pm": "±"}
_LATEX_SYMBOLS |= dict.fromkeys(("dfrac", "tfrac"), r"\frac")
_LATEX_COMMAND = re.compile(r"\\([a-z]+|[^a-z])")
# Accounts write a negative amount as $(546). In a formula, a sign or the closing $ would follow.
_IN_ACCOUNTS = re.compile(
    r"\$(?<![\w)}]\$) ?\((\d+(?:,\d{3})*(?:\.\d+)?(?: [mb]illion)?)\)"
    r"(?! ?[-+*/^=($×·÷<>!\\]|[A-LN-Za-z\d])"
)
# A dollar sign that is left stands before an amount.
_MATH_DOLLAR = re.compile(r"\$(?:(?P<number>[-\d.,/]{1,40})\$(?!\d)|(?![-.]?\d))")


def fold(text: str) -> str:
    """Full-width forms, curly quotes and dashes as ASCII; no invisible characters."""
    if text.isascii():
        return text
    return _FORM.sub(lambda form: _FORMS[ord(form[0])], unicodedata.normalize("NFC", text))


def standardize(text: str) -> str:
    """As `fold`, in Simplified characters, with ² as ^{2} and no tokens of a chat template."""
    if not text.isascii():
        for wide, narrow in _COMMON.items():
            text = text.replace(wide, narrow)
        text = _RARE_CHARACTER.sub(lambda found: _RARE[found[0]], simplified(fold(text)))
        text = _SUPERSCRIPT_RUN.sub(lambda run: f"^{{{run[0].translate(_LOWERED)}}}", text)
    if "<" in text:
        text = _END_TAG.sub("\n", _MACHINE_TEXT.sub("", text))
    return text.replace("\r", "").strip()


def without_markdown(text: str) -> str:
    return (_BOLD.sub("", text) if "**" in text else text).replace("`", "")


def without_markup(text: str) -> str:
    """No Markdown emphasis and no LaTeX, but for boxes and fractions."""
    text = without_markdown(text)
    if "*" in text or "_" in text:
        text = _ITALIC.sub(lambda italic: italic[2], text)
    if "\\" in text:
        text = _LATEX_FONT.sub(lambda font: font[1], text.replace("\\\\", "\\"))
        text = _LATEX_COMMAND.sub(lambda name: _LATEX_SYMBOLS.get(name[1], name[0]), text)
        text = text.replace("^°", "°").replace("^{°}", "°")
    if "$" in text:
        text = _IN_ACCOUNTS.sub(r"-$\1", text) if "$(" in text or "$ (" in text else text
        text = _MATH_DOLLAR.sub(lambda dollar: dollar["number"] or "", text)
    return text.replace("{,}", ",")


def plain(text: str) -> str:
    return without_markup(standardize(text)).strip()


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
