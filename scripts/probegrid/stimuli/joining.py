"""From a row's cells to its sentence: where the language writes a space between two cells."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

import regex

from probegrid.stimuli.records import PairTable

Span = tuple[int, int]
# The annotation that holds a row's exact sentence.
SENTENCE = "sentence"

# Chinese and Japanese with their punctuation, and the other scripts with no space between words.
_CJK = r"[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Bopo}\p{scx=Yi}\p{ea=F}\p{ea=H}--[·\p{Hang}]]"
_RUN_ON = r"[\p{Line_Break=Complex_Context}\p{Tibetan}]"
_HYPHEN = r"(?:(?!\p{Format})[\p{Hyphen}־])"
_APOSTROPHE = "['’ʼ]"
# The marks that can close each opening quotation mark.
_CLOSERS = {
    '"': '"', "'": "'", "“": "”", "‘": "’", "„": "“”", "‚": "‘’",
    "«": "»", "»": "«»", "‹": "›", "›": "‹", "”": "”",
}  # fmt: skip


def _boundaries(*rules: tuple[str, str]) -> regex.Pattern[str]:
    """Matches the space between a left side and a right side that fit one of the rules."""
    return regex.compile("|".join(f"(?<={left}) (?={right})" for left, right in rules), regex.V1)


# What leans on any word before it.
_LEANING = (
    r"[\p{M}\p{Join_Control}ـ]",  # A vowel sign or accent, and Arabic's joining stroke.
    r"(?!\.\d)[\p{Terminal_Punctuation}\p{Close_Punctuation}…%‰٪]",
    rf"{_HYPHEN}\p{{L}}|[‐‑־]",  # A lone - may be a dash, and -5 is a number.
    rf"(?i:{_APOSTROPHE}(?:s|re|ve|ll|d|m)|n{_APOSTROPHE}t)\b",
)
_LEANS = regex.compile("|".join(_LEANING))
_NO_SPACE = _boundaries(
    *(("", right) for right in _LEANING),
    (r"[\p{Open_Punctuation}¿¡\p{Join_Control}ـ‐‑־]", ""),
    (r"(?<!\d ?)\p{Currency_Symbol}", r"\d"),
    (_CJK, _CJK),
    (_RUN_ON + r"\p{M}*", _RUN_ON),
    # anti- + war, but not pre- + and post-war.
    (r"\w/", r"\w"),
    (rf"\w{_HYPHEN}", r"(?!(?:and|or|to|und|oder|bis|en|of|och|og|eller|ja|et|ou) )\w"),
    # Elision, as in l' + enfant and dell' + anno; but not the boys' + aunt, goin' + out or un po'.
    (rf"(?i:(?<![\w'’])[bcdfjlmnstvx]) ?{_APOSTROPHE}", r"\w"),
    (
        rf"(?i:qu|\b(?:cos|senz|mezz|anz)|\w[bcdfghlmnprtv](?<!in|\ban|\bol|\blil)){_APOSTROPHE}",
        r"(?i:[\daeiouhyàâéèêíìîïóòôúùûœæ])",
    ),
    (rf"\w ?{_APOSTROPHE}", r"(?:s|t|re|ve|ll|d|m)\b"),
    # Catalan's pronouns after a verb, as in porta + 'l, and isn + 't.
    (r"\w[aeiou]", rf"{_APOSTROPHE}(?:ls?|ns?|t)\b(?!{_APOSTROPHE})"),
    (
        r"(?i:\b(?:is|are|was|were|do|does|did|has|have|had|ca|wo|ai|\w+ould)n)",
        _APOSTROPHE + r"t\b",
    ),
    # Turkish endings after a name or a number, as in Ankara + 'da; but not Get + 'em.
    (
        r"(?:\b\p{Lu}\w*|\d)",
        rf"{_APOSTROPHE}(?!(?:em|tis|twas|till?|cause|bout|round|n|t)\b)\p{{Ll}}",
    ),
    (rf"(?:\b\p{{Lu}}\w{{2,}}[^\Wsxzß](?<!in)|\d){_APOSTROPHE}", r"\p{Ll}"),
    # Hebrew's prefixes, which are never words.
    (r"\b(?:ו\p{M}*)?(?:[הובכלמש]|(?:כ\p{M}*)?ש\p{M}*ה|כ\p{M}*ש)\p{M}*", r"\p{Hebrew}"),
    # Korean's particles. After another particle, 이 is the word for "this".
    (
        r"[\w\p{Pe}\p{Pf}]",
        r"(?!이\b(?<=[은는이가을를의에서도고면] 이))"
        r"(?:들|[은는이가을를의에와과도만로께]|에서|에게|께서|한테|으로|부터|까지|처럼)"
        r"(?:[은는을를의도만]|(?<=들)(?:[이과]|에게?))?\b(?<!이[은는을를의도만]|[가도과와]을|[도만]의)",
    ),
)
# Arabic's prefixes and endings. Persian and Urdu write some of the same letters as words.
_ARABIC = _boundaries(
    (r"\b(?:[وف]\p{M}*)?(?:[وفبلكس]|(?:[بك]\p{M}*)?ال|لل)\p{M}*", r"\p{Arabic}"),
    (r"\p{Arabic}\p{M}*", r"(?:[هةيت]|ها|نا|ني|ات|ون|ين|وا)\p{M}*\b"),
)
# No rule closes such a space. Most are such, and trying the rules on each would take far longer.
_BETWEEN_WORDS = regex.compile(rf" (?<=[A-Za-z] )(?=[A-Za-z](?!{_APOSTROPHE}))")
_NOT_ARABIC = regex.compile(r"[\p{Arabic}&&\p{L}--[\u0621-\u064a\u0671]]", regex.V1)
_BESIDE_CJK = _boundaries((_CJK, ""), ("", _CJK))
_CJK_CHARACTER = regex.compile(_CJK, regex.V1)
_COMMON_WORD = regex.compile(r"\b[\p{Ll}\p{Hangul}\p{Arabic}\p{Hebrew}]")
_QUOTATION_MARK = regex.compile(r"['’\"“”„‘‚«»‹›](?<!\w['’](?=\w))")
_ELIDED = regex.compile(r"(?i)(?<=\b(?:[cdjlmnst]|\w*qu|\w*ll|un)). ?[aeiouhéèê]")
_FRENCH_SPACING = regex.compile(r"« | [»?!;:]")
_UNSEEN = regex.compile(r"[\s\ufeff\u200b\u200e\u200f\u2060]")


def join_cells(
    cells: Sequence[str], spacing: str = "natural", sentence: str = ""
) -> tuple[str, list[Span]]:
    """The sentence, and each cell's character span in it.

    That is `sentence`, if the cells spell it. Otherwise they are spaced as their language is
    written or, with the `spacing` `spaces`, by one space each, or with `exact` by none.

    >>> join_cells(["The", "", "boy", "'s", "cat", "."])
    ("The boy's cat.", [(0, 3), (3, 3), (4, 7), (7, 9), (10, 13), (13, 14)])
    >>> join_cells(["L'", "ami", "dort", "-il", "?"], sentence="L'ami dort-il ?")[0]
    "L'ami dort-il ?"
    """
    if sentence and (aligned := align(cells, sentence)):
        return sentence, aligned
    filled = [cell for cell in cells if cell]
    gap = "" if spacing == "exact" else " "
    gaps = iter(_gaps(tuple(filled)) if spacing == "natural" else [gap] * len(filled))
    text, spans = "", []
    for cell in cells:
        if cell and text:
            text += next(gaps)
        spans.append((len(text), len(text) + len(cell)))
        text += cell
    return text, spans


def join_lines(cells: Sequence[str], spacing: str = "natural") -> str:
    r"""The sentence of cells that may have line breaks, which stand in for a space at their ends.

    >>> join_lines(["A: Who?\n", "B: Me", ".\n"])
    'A: Who?\nB: Me.'
    """
    if spacing == "exact":
        return "".join(cells)
    if not any("\n" in cell for cell in cells):
        return join_cells(cells, spacing)[0]
    text, spans = join_cells([cell.strip() for cell in cells], spacing)
    for cell, (start, end) in reversed([*zip(cells, spans, strict=True)]):
        text = text[:start] + cell + text[end:]
    return regex.sub(" ?\n ?", "\n", text).strip()


def align(cells: Sequence[str], sentence: str) -> list[Span] | None:
    """Each cell's span in `sentence`, or None unless they differ only in white space.

    >>> align(["他", "", "a b"], "他 ab"), align(["a"], "b")
    ([(0, 1), (1, 1), (2, 4)], None)
    """
    letters, spelled = [_UNSEEN.sub("", cell) for cell in cells], _UNSEEN.sub("", sentence)
    if "".join(letters) != spelled:  # An exact text keeps the accents that its cells composed.
        letters = [unicodedata.normalize("NFD", letter) for letter in letters]
    if "".join(letters) != spelled:
        return None
    unseen = {found.start() for found in _UNSEEN.finditer(sentence)}
    places = [place for place in range(len(sentence)) if place not in unseen]
    spans, done, end = [], 0, 0
    for letter in letters:
        start = end
        if letter:
            start, end = places[done], places[done + len(letter) - 1] + 1
        spans.append((start, end))
        done += len(letter)
    return spans


def exact_sentence(annotations: Mapping[str, str]) -> str:
    """What a row has under `#sentence`, in any case, or an empty string."""
    return next((text for name, text in annotations.items() if name.lower() == SENTENCE), "")


def gives_sentences(table: PairTable) -> bool:
    """Whether a table's `#sentence` holds sentences and not, say, their numbers."""
    twins = (pair.first for pair in table.pairs)
    return any((text := exact_sentence(t.annotations)) and align(t.cells, text) for t in twins)


def leans(cell: str) -> bool:
    """Whether a cell follows any word without a space, as a comma or a clitic does."""
    return _LEANS.match(cell) is not None


@lru_cache(maxsize=2**16)  # The checks of a table join each sentence several times.
def _gaps(cells: tuple[str, ...]) -> list[str]:
    """The space or the empty string between each two cells, of which none is empty."""
    text, places, place = " ".join(cells), [], -1
    for cell in cells[:-1]:
        places.append(place := place + 1 + len(cell))
    rules, plain = [_NO_SPACE], {found.start() for found in _BETWEEN_WORDS.finditer(text)}
    if not text.isascii():
        if not _NOT_ARABIC.search(text):
            rules.append(_ARABIC)
        # Names and numbers in a Chinese sentence get no spaces. A Chinese word in English does.
        mostly = len(_CJK_CHARACTER.findall(text)) > 3 * len(_COMMON_WORD.findall(text))
        if mostly or text.endswith(tuple("。！？")):
            rules.append(_BESIDE_CJK)
    opening, closing, paired = _quotation_marks(text)
    french = "«" in text and any(map(_FRENCH_SPACING.search, cells))

    def attached(place: int) -> bool:
        if place - 1 in opening or place + 1 in closing:
            return not (french and (text[place - 1] == "«" or text[place + 1] == "»"))
        # The two ends of 'a quotation' are no apostrophes.
        if any(at in paired and text[at] in "'’" for at in (place - 1, place + 1)):
            after = place + 1 not in paired and leans(text[place + 1 :])
            return after or text[place - 1] in "([" or bool(_BESIDE_CJK.match(text, place))
        return any(rule.match(text, place) for rule in rules)

    return ["" if place not in plain and attached(place) else " " for place in places]


def _quotation_marks(text: str) -> tuple[set[int], set[int], set[int]]:
    """The places of the marks that open a quotation, that close one, and that have a partner.

    The same mark opens in one language and closes in another, so each is matched with those that
    are open. An apostrophe before or after a word is neither, unless it finds a partner.
    """
    pending: list[int] = []
    opening, closing, paired = set(), set(), set()
    for found in _QUOTATION_MARK.finditer(text):
        place, mark = found.start(), found[0]
        starts_word = text[place + 1 : place + 2].isalnum()
        ends_word = text[place - 1 : place].isalnum()
        if mark in "'’" and (leans(text[place:]) or _ELIDED.match(text, place)):
            continue
        partners = [at for at in pending if mark in _CLOSERS[text[at]]]
        if partners and (ends_word or not starts_word):
            del pending[pending.index(partners[-1]) :]
            opening.add(partners[-1])
            closing.add(place)
            paired |= {partners[-1], place}
        elif mark in _CLOSERS and not ends_word:
            pending.append(place)
        elif not starts_word:
            closing.add(place)
    for place in pending:
        if text[place] in "'”»›" or place == len(text) - 1:
            if not text[place + 1 : place + 2].isalnum():
                closing.add(place)
        else:
            opening.add(place)
    return opening, closing, paired
