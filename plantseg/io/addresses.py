"""Tell addresses from paths, and show them without their credentials."""

import re

ADDRESS = re.compile(r"[A-Za-z][A-Za-z\d+]{1,15}://")
WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)
HIDDEN = "…"
# The first form is a password with a slash that nobody escaped.
LOGIN = re.compile(r"(?<=://)(?:[^/\s:|\[]{0,300}:(?!\d+/)[^\s|]{0,300}|[^/\s|]{0,600})@")
SECRET = re.compile(
    r"([?&;#][\w.-]{0,40}?(?:token|key|keyid|secret|sig|signature|credential|auth|authorization"
    r"|password|passwd|pwd|accessid|session|sessionid|jwt|hmac)=)[^&#\s|]+",
    re.IGNORECASE,
)
# Some catalogues number their records so, as in `specimen?key=12`.
RECORD_KEY = re.compile(r".(?!.*(?:api|access|secret|auth))\w*key=", re.IGNORECASE)
QUERY = re.compile(r"(?:[?#]|;(?=\w{1,40}=))(?:(?! \||\|\w{1,16}://).)+", re.DOTALL)


def is_address(text: object) -> bool:
    return isinstance(text, str) and ADDRESS.match(text) is not None


def without_credentials(text: str, is_id: bool = False) -> str:
    """Any text, less the logins of the addresses in it and the values that are named as secrets.

    An identifier keeps a plain key, without which it would identify nothing.
    """

    def hide(found: re.Match[str]) -> str:
        return found[0] if is_id and RECORD_KEY.fullmatch(found[1]) else found[1] + HIDDEN

    return SECRET.sub(hide, LOGIN.sub("", text)) if "://" in text else text


def without_queries(addresses: str) -> str:
    """For the addresses that are fetched, in which a value of any name may be what grants it."""
    return QUERY.sub(f"?{HIDDEN}", LOGIN.sub("", addresses))
