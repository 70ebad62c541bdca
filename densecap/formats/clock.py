"""Times as people and subtitles write them."""


def clock(seconds: float, decimals: int = 1, *, padded: bool = False) -> str:
    """1:23.5, or 1:01:23.5 past the hour. Padded, it is always 00:01:23.5."""
    whole, fraction = divmod(round(max(float(seconds), 0.0) * 10**decimals), 10**decimals)
    hours, minutes = divmod(whole // 60, 60)
    rest = f"{whole % 60:02}" + (f".{fraction:0{decimals}}" if decimals else "")
    if padded:
        return f"{hours:02}:{minutes:02}:{rest}"
    return f"{hours}:{minutes:02}:{rest}" if hours else f"{minutes}:{rest}"
