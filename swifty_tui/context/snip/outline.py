"""Picks out of a text what a marker tells of it: definitions, files and names."""

import re
from collections import Counter

# Names from code, such as parse_args or parseArgs. A plain word says little about where it came from.
WORD = re.compile(r"[A-Za-z_]\w{4,}", re.ASCII)
# The start of a line that defines something, in most languages. A line number or a diff's sign may lead.
DEFINITION = re.compile(
    r"""^(?:\d+[\t:])?\+?(?:
        [ \t]{0,8}(?:(?:export|default|pub|public|private|static|abstract|async)[ ]){0,3}
            (?:def|class|func|function|fn|struct|enum|interface|trait|type|module)[ ](?:\([^)\n]{0,80}\)[ ])?
      | (?:export[ ])?(?:const|let|var)[ ]
    )([A-Za-z_]\w{2,80})""",
    re.MULTILINE | re.VERBOSE,
)
# A line of a search, a listing or a compiler that starts with a path.
LEADING_PATH = re.compile(r"^[ MAD?]{0,3}([\w./@-]{1,200}\.[A-Za-z]\w{0,4})(?=[:(]|$| +\|)", re.MULTILINE)


def names_in(text: str) -> Counter[str]:
    words = Counter(WORD.findall(text))
    return Counter({word: count for word, count in words.items() if _is_name(word)})


def _is_name(word: str) -> bool:
    return "_" in word or not (word.isupper() or word[1:].islower())


def definitions_in(text: str) -> list[str]:
    return list(dict.fromkeys(DEFINITION.findall(text)))


def files_in(text: str) -> list[str]:
    return list(dict.fromkeys(path.rpartition("/")[2] for path in LEADING_PATH.findall(text)))
