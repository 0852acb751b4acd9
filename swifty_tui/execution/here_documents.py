"""Cuts a here-document out of a command line as bash would, since tree-sitter's grammar misreads many."""

import re

OPERATOR = re.compile(
    r"""(?<!<)<<(?P<strips_tabs>-?)[ \t]*+
    (?: '(?P<single>[^'\n]++)' | "(?P<double>[^"\\$`\n]++)" | \\(?P<escaped>[\w.-]++) | (?P<bare>[\w.-]++) )
    (?=[ \t\n;&|<>])""",
    re.VERBOSE,
)
# The body starts after the line ends. With anything else on the line, where that is cannot be told so simply.
_REST_OF_LINE = re.compile(
    r"""(?>(?:[^'"`\\$()#\n]|\$\w|\$\{\w++}|\\\n|'[^'\n]*+'|"(?>(?:[^"`\\$\n]|\$\w)*)")*)\n"""
)
_EXPANSION = re.compile(
    r"""\\. | (?P<known> \$[A-Za-z_]\w*+ | \$\{\w++} | `[\w ./+%:=-]*+`
        | \$\( (?>(?: [^()'"\\`\#\n] | '[^'()\n]*+' | "[^"()`\\$\n]*+" )*) \) )
    | (?P<unknown> ` | \$[({\[] )""",
    re.VERBOSE | re.DOTALL,
)


def as_redirection(line: str, operator: re.Match[str]) -> str | None:
    """Returns the line with `<"..."` in place of the here-document, quoting only what its body expands.

    Returns None if the document has no end, or if bash might read it differently.
    """
    if not (rest := _REST_OF_LINE.match(line, operator.end())):
        return None
    delimiter = operator["single"] or operator["double"] or operator["escaped"] or operator["bare"]
    if not re.compile(rf"\n\t*+{re.escape(delimiter)}(?:\n|\Z)").search(line, rest.end() - 1):
        return None
    # If the delimiter has no quotes, the body is expanded, and a backslash joins two lines.
    rows = re.compile(r"(?>(?:[^\\\n]|\\[\s\S])*)(?:\n|\Z)" if operator["bare"] else r".*+\n?")
    before = line[: operator.start()]
    in_backticks = "`" in before and "`" in re.sub(r"\\.", "", before)
    body: list[str] = []
    for row in rows.finditer(line, rest.end()):
        text = row[0].replace("\\\n", "") if operator["bare"] else row[0]
        text = text.lstrip("\t") if operator["strips_tabs"] else text
        if text.removesuffix("\n") == delimiter:
            expansions = list(_EXPANSION.finditer("".join(body))) if operator["bare"] else []
            if any(each["unknown"] for each in expansions):
                return None
            expanded = "".join(dict.fromkeys(each["known"] or "" for each in expansions))
            return f'{before}<"{expanded}"{rest[0]}{line[row.end() :]}'
        # Inside a substitution, its closing bracket or backtick can end the document early.
        if (text.startswith(delimiter) and ")" in text and "(" in before) or (in_backticks and "`" in text):
            return None
        body.append(text)
    return None
