"""What can join a name to its value. The patterns are matched against text in lower case."""

from __future__ import annotations

import re
from functools import cache

Range = tuple[int, int]
JUDGED = 256
"""How much of a value is read to judge it. The rest is read once, and only if it is a secret."""

QUOTE = r"""(?:\\{0,7}+["'`]|&quot;)"""
GAP = r"(?:\s|\\{1,4}+[nrt]){0,60}+"
_CLOSE = rf"(?:{QUOTE}|[\])】]|%5d|\*{{1,2}}|</(?:b|strong|code|em|label|span)>){{0,3}}+"

# It is compiled on first use, which keeps importing the probe quick.
# Its groups, each with the text that it matches after the name `password`:
#   pair      ", "value":    element  >           sign   =  or  ":  or  :**
#   argument  ",  or  (      words    is  or 是   space  nothing, before a space
_LINK = rf"""(?x)
        (?P<pair> {_CLOSE}(?:</[\w:]{{1,20}}>)?[,;]?{GAP}
            (?:{QUOTE}?(?:type|description|id|class){QUOTE}?[ ]?[:=][ ]?{QUOTE}?[\w ]{{1,40}}+{QUOTE}?,?{GAP}){{0,2}}
            (?:{QUOTE}?(?:parameter|default_?)?value{QUOTE}?[ ]?[:=]|<(?:value|string)>) )
      | (?P<element> {QUOTE}?(?:[ ][\w:-]{{1,30}}+={QUOTE}[^"'<>]{{0,200}}+["']){{0,4}}+(?:>|&gt;)(?:<!\[cdata\[)?{GAP}
            | :?</t[dh]>{GAP}<td> )
      | (?P<sign> (?:[ ](?:confirmation|again|\([\w ]{{1,20}}\)|for[ ][\w@.%'`-]{{1,60}}+)|（\w{{1,10}}）)?{_CLOSE}
            (?::[ ]?[a-z][\w\[\]| ]{{1,24}}?[ ](?==[ ]?{QUOTE}))?
            [ \t]{{0,24}}+(?:=>|:=|\?=|[=!]==?(?=[ ]?{QUOTE})|=(?!=)|:(?!:)|[：＝]|%3d|->(?=[ ])|is:)
            (?: (?:\*\*|__|\*|</(?:b|strong|label|span)>)(?=[ ]) | \*\*(?=\w)
              | [ ]?\{{{GAP}{QUOTE}?value{QUOTE}?:
              | [ ]?[\w.]{{1,60}}+(?:[(\[]{QUOTE}\w{{1,60}}+{QUOTE}[)\]])?[ ](?:or|\|\||\?\?)(?=[ ]{QUOTE}) )? )
      | (?P<argument> {QUOTE}(?:\][ ]?)?,[ ]?(?:default=)?(?={QUOTE}) | \((?={QUOTE}) )
      | (?P<words> {_CLOSE}(?:[ ](?:for|of|on|to)(?:[ ][\w@.'-]{{1,40}}+){{1,3}}?)?
            [ ](?:is[ ]now|is|was|(?:(?:has[ ]been|is|was)[ ])?(?:re)?set[ ]to|to|[-–—])(?::|(?=[ ]))
            | [ ]?(?:已?[修更]?改|设置?|重置|换|就|还)?[是为成為は][:：]? )
      | (?P<space> {_CLOSE}(?=[ \t]) )"""
OPENING = re.compile(
    rf"""[ \t]{{0,24}}+(?:\[{GAP}(?={QUOTE}))?
         (?:[bnruf]?(?:["']{{2}}(?=["']\w))?(?P<quote>{QUOTE}|[“‘「])|\*\*(?=\w))?""",
    re.VERBOSE,
)


@cache
def link_pattern() -> re.Pattern[str]:
    return re.compile(_LINK)


def end_of(pattern: re.Pattern[str], text: str, start: int, most: int | None = None) -> int:
    match = pattern.match(text, start, len(text) if most is None else start + most)
    return match.end() if match else start
