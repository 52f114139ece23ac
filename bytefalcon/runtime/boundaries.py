"""Where a character, a word, a sentence and a paragraph end."""

import re

import regex

# Before each flag, `\X` counts back over all the flags before it, which takes quadratic time.
CHARACTER = r"(?:\p{Regional_Indicator}{2}[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]*|\X)"
# These scripts put no spaces between words, so each of their characters stands alone.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_JOINERS = "\u00ad\u200c\u200d\u2060"  # A soft hyphen and the like stand inside a word, unseen.
LETTERS = rf"(?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][\p{{M}}{_JOINERS}]*)+"
# The one group of each is the gap.
PARAGRAPH_END = re.compile(r"((?<!\s)[^\S\n]*+\n[^\S\n]*+\n\s*+)")
SENTENCE_END = regex.compile(r"((?<=[.!?…।؟][\"'”’»)\]]?)\s++(?!\p{Ll})|(?<=[。！？])(?![。！？」』）])\s*+)")
