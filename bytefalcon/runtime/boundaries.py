"""Where a character, a sentence and a paragraph end."""

import re

import regex

# Before each flag, `\X` counts back over all the flags before it, which takes quadratic time.
CHARACTER = r"(?:\p{Regional_Indicator}{2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*|\X)"
# The one group of each is the gap.
PARAGRAPH_END = re.compile(r"((?<!\s)[^\S\n]*+\n[^\S\n]*+\n\s*+)")
SENTENCE_END = regex.compile(r"((?<=[.!?…।؟][\"'”’»)\]]?)\s++(?!\p{Ll})|(?<=[。！？])(?![。！？」』）])\s*+)")
