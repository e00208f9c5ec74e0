"""Closed classes of words that matching a short answer relies on, in lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words(
    """a an the of in on at to for from by with as into onto about around approximately during
    and or but is are was were be been being it its he she his her they their them this that
    these those there which who whom whose what when where how why do does did has have had
    would could should can i you your we our me my s some also than then so if called named
    的 地 得 了 是 在 和 与 及 以及 或 或者 也 都 就 而 并 把 被 对 于 为 以 由 从
    其 之 这 那 该 它 他 她 等 中 指 即 有 个 一个 一种 所 会 可以 进行 通过 主要 包括
    约 大约 叫 称为 什么 哪 哪个 哪里 谁 吗 呢"""
)

EVERYDAY_WORDS = FUNCTION_WORDS | _words("us may will no")
"""As answers, such as "US" and "May", only their case or place sets them apart."""

NEGATIONS = _words("not no never non neither nor without cannot 不 不是 非 无 没有 未 不能 不会")

TITLES = _words(
    """mr mrs ms miss dr doctor prof professor sir dame lord lady king queen prince princess
    emperor empress pope saint st president general captain admiral senator prime minister
    chancellor rev reverend us"""
)

KINDS_OF_THING = _words(
    """river lake sea ocean mount mt mountain mountains range island islands isle desert bay
    strait canal falls valley city town county state province district region area republic
    kingdom empire emperor dynasty university college school institute company corporation
    inc ltd co fc club team band party language people park street road bridge tower palace
    castle cathedral church museum stadium airport station hotel award prize cup war battle
    treaty act"""
)
"""Parts of a name that say what it names. They may be left out, but not swapped."""

QUALIFIERS = _words("new north south east west northern southern eastern western united gulf")
"""With one of these, a name names something else."""

SENTENCE_OPENERS = _words(
    """yes no ok okay well sure answer probably perhaps maybe actually definitely certainly
    however although though while because since after before both only today currently"""
)
"""They are written with a capital next to a name, and are no part of it."""

CHINESE_KINDS = (
    *"市省县区镇村州国朝代族人语文城山岛洲江河湖海队氏色",
    "流域",
    "地区",
    "时期",
    "先生",
)
"""北京市 is 北京, and 唐朝 is 唐."""

_ORDINAL_WORDS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh
    twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_ORDINAL_PAIRS = [
    (word, f"{number}{word[-2:]}") for number, word in enumerate(_ORDINAL_WORDS.split(), 1)
]
ORDINALS = dict(_ORDINAL_PAIRS) | {short: word for word, short in _ORDINAL_PAIRS}
"""Each spelling gives the other: "third" and "3rd"."""

NUMBER_WORDS = _words(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred thousand million billion 零 一 二 两 三 四 五 六 七 八 九 十 百 千 万 亿"""
)
