"""Numbers in the commands' sentences."""


def size_text(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{max(size_bytes / 1e6, 1):.0f} MB"


def counted(count: int, what: str) -> str:
    return f"{count} {what}{'s' * (count != 1)}"
