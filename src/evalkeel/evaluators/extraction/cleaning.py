"""Bring a reply's characters and markup to one form, so that each rule is written once."""

import re

from evalkeel.evaluators.text import normalising

# `str.replace` is much the quickest way for these, which fill Chinese text.
_COMMON = {"，": ",", "：": ":", "（": "(", "）": ")", "；": ";", "？": "?", "！": "!"}
_TRADITIONAL = "選項確錯誤為爲對個萬億兩負點結終應該這說題綜驗證檢約無則於號會沒認斷擇後總幾鐘時噸釐圓塊歲屬並參註計過問準嗎論陳達"  # noqa: E501
_SIMPLIFIED = "选项确错误为为对个万亿两负点结终应该这说题综验证检约无则于号会没认断择后总几钟时吨厘圆块岁属并参注计过问准吗论陈达"  # noqa: E501
_RARE = {
    **dict(zip(_TRADITIONAL, _SIMPLIFIED, strict=True)),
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
# A dollar sign that is left stands before an amount.
_MATH_DOLLAR = re.compile(r"\$(?:(?P<number>[-\d.,/]{1,40})\$(?!\d)|(?![-.]?\d))")


def fold(text: str) -> str:
    """Half-width forms, and Simplified forms of the characters that the rules know."""
    if not text.isascii():
        for wide, narrow in _COMMON.items():
            text = text.replace(wide, narrow)
        text = _RARE_CHARACTER.sub(lambda found: _RARE[found[0]], normalising.fold(text))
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
        text = _MATH_DOLLAR.sub(lambda dollar: dollar["number"] or "", text)
    return text.replace("{,}", ",")


def plain(text: str) -> str:
    return without_markup(fold(text)).strip()
