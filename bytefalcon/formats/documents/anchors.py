"""Links to a heading of the same Markdown file follow it when its words change."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from urllib.parse import quote, unquote

import regex

from bytefalcon.formats.documents.markdown import headings, outside_code

# After a link's bracket, a reference's label, or `href=`.
_TARGET = re.compile(r"""(\]\(\s*<?#|\]:[ \t]*<?#|\bhref=["']#)([^\s()<>"']+)""")
_LEFT_OUT = regex.compile(r"[^\p{L}\p{M}\p{N}_ -]")


def with_links_following(before: str, after: str) -> str:
    """`after` has the same headings as `before`, in other words."""
    if before == after or not _TARGET.search(after):
        return after
    olds, news, moved = headings(before), headings(after), dict[str, str]()
    for slug, joiner in (_mkdocs_slug, "_"), (_github_slug, "-"):
        moved |= dict(zip(_anchors(olds, slug, joiner), _anchors(news, slug, joiner), strict=True))

    def followed(link: re.Match[str]) -> str:
        target = moved.get(unquote(link[2]), unquote(link[2]))
        if target == unquote(link[2]):
            return link[0]
        return link[1] + (quote(target) if "%" in link[2] else target)

    return outside_code(after, lambda text: _TARGET.sub(followed, text))


def _anchors(titles: list[str], slug: Callable[[str], str], joiner: str) -> list[str]:
    """A heading that comes again gets a number."""
    met, anchors = Counter[str](), []
    for own in map(slug, titles):
        anchors.append(f"{own}{joiner}{met[own]}" if met[own] else own)
        met[own] += 1
    return anchors


def _github_slug(title: str) -> str:
    return _LEFT_OUT.sub("", title.lower()).replace(" ", "-")


def _mkdocs_slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", _LEFT_OUT.sub("", plain).strip().lower())
