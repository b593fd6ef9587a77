"""Fonts for labels in Chinese, Japanese and Korean, which matplotlib's own font lacks."""

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

from adjbai.report.escaping import escaped

# The usual ones on Linux, macOS and Windows.
_FALLBACKS = [
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Source Han Sans", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
    *("Droid Sans Fallback", "IPAGothic", "NanumGothic"),
    *("Arial Unicode MS", "PingFang SC", "Hiragino Sans GB", "Hiragino Sans", "Apple SD Gothic Neo"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
]


def drawable(text: str) -> str:
    """Escapes the characters that no font has. As empty boxes, different labels would look the same."""
    if text.isascii():
        return text
    families = [*FontProperties().get_family(), *_installed_fallbacks()]
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in families]
    return "".join(
        character if any(font.get_char_index(ord(character)) for font in fonts) else escaped(character)
        for character in text
    )


def add_fallback_fonts(figure: Figure) -> None:
    if installed := _installed_fallbacks():
        for text in figure.findobj(Text):
            if not text.get_text().isascii():
                text.set_fontfamily([*text.get_fontfamily(), *installed])


def _installed_fallbacks() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [name for name in _FALLBACKS if name in installed]
