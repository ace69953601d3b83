"""What the name of a Vulkan format, such as R8G8B8A8_UNORM, says about its texels."""

import re


def texel_bytes(format_: str) -> int:
    """The bytes in one texel of the format, or 0 for a format of depth, of several planes or of compressed blocks."""
    channels = re.match(r"(?:[RGBAE]\d+)+(?=_)", format_)
    return sum(map(int, re.findall(r"\d+", channels[0]))) // 8 if channels else 0
